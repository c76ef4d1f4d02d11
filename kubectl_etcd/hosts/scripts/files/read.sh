# Prints a file.
# Variables: path
cat "$path"
