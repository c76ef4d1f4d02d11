"""Observing a cluster, and carrying out a plan one step at a time."""
