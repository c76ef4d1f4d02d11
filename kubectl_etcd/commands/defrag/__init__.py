"""`defrag`."""
