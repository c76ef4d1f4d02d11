# Prints a file's mode on one line, and then the file.
# Variables: path
stat -Lc %a "$path"; cat "$path"
