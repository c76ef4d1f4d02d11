"""Builds the picture of a cluster and its hosts. It changes neither."""
