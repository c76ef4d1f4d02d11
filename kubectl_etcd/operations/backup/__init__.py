"""Snapshots that the operator keeps."""
