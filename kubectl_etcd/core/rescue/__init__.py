"""`snapshot restore` and `recover`: a new cluster on old hosts, with no API to ask."""
