"""The one loop that runs every change, with its lock and its record. Begin at `loop`."""
