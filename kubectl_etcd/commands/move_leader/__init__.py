"""`move-leader`."""
