"""`check`, of a cluster or of its files."""
