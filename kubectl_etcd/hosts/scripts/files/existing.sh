# Prints those of the paths, one on each line, that exist.
# Variables: paths
printf '%s\n' "$paths" | while IFS= read -r path; do [ ! -e "$path" ] || echo "$path"; done
