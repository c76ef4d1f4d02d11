"""`snapshot restore` and `recover`."""
