# Prints a part of a file, whose first byte is number 1.
# Variables: path, start, length
[ -f "$path" ] || fail "$path is not a plain file"
tail -c "+$start" "$path" 2>/dev/null | head -c "$length"
