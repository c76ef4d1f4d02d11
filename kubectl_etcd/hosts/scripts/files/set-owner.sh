# Gives these files, one on each line, to a user, or else to root.
# Variables: paths, user
printf '%s\n' "$paths" | while IFS= read -r path; do chown "${user:-root}" "$path"; done
