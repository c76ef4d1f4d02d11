"""`abort`."""
