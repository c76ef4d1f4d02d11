# Prints a container runtime's socket, if this host has it.
# Variables: socket
[ ! -S "${socket#unix://}" ] || echo "$socket"
