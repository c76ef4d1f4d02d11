# Prints a tar archive of these files, one on each line.
# Variables: paths
printf "%s\n" "$paths" | sed "s,^/,./," | tar -chf - -C / -T -
