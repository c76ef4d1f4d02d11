"""`set-endpoint`."""
