"""Flags in; tables and JSON out. No decisions."""
