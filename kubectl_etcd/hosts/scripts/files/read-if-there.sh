# Prints a file, or nothing if it cannot be read.
# Variables: path
cat "$path" || true
