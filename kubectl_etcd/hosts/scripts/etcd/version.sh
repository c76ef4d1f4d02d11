# Fails unless the program runs on this host.
# Variables: program
"$program" --version
