"""`alarm disarm`."""
