"""`snapshot save` and `snapshot status`, which change no cluster."""
