# Prints the mode, the content and the name of each static pod that was kept through a reset.
# Variables: none
for file in /var/lib/kubectl-etcd/addons/*; do
  [ -f "$file" ] || continue
  mode=$(stat -Lc %a "$file"); data=$(base64 -w0 "$file")
  printf '%s %s %s\0' "$mode" "$data" "${file##*/}"
done
