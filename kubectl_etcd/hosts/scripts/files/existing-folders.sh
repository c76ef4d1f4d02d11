# Prints those of the paths, one on each line, that are folders.
# Variables: paths
printf "%s\n" "$paths" | while IFS= read -r path; do
  [ -n "$path" ] || continue
  [ ! -d "$path" ] || echo "$path"
done
