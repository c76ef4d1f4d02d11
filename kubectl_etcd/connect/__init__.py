"""Chooses how etcd, the API and hosts are reached."""
