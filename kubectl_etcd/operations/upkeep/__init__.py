"""Defragmenting, and alarms."""
