# Makes these folders, one on each line, for root alone.
# Variables: paths
umask 077
printf "%s\n" "$paths" | while IFS= read -r path; do
  [ -n "$path" ] || continue
  mkdir -p "$path"
done
