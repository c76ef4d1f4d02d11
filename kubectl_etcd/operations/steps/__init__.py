"""One module for each kind of step. Every step can be repeated without harm."""
