"""`add`, `remove` and `replace`."""
