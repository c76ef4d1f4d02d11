# Prints a file's first MiB.
# Variables: path
head -c 1048576 "$path"
