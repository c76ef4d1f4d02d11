"""One protocol for running scripts on a machine, with this machine and SSH behind it."""
