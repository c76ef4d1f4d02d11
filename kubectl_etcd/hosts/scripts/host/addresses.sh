# Prints the host's addresses.
# Variables: none
addresses
