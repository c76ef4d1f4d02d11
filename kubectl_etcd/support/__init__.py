"""Threads and child processes, each under a deadline."""
