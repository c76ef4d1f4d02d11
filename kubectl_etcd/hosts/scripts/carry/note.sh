# Notes which of these files, one on each line, a join is about to bring. What was there before is
# not the join's to take back.
# Variables: paths
umask 077; mkdir -p /var/lib/kubectl-etcd
printf "%s\n" "$paths" | while IFS= read -r path; do
  [ -n "$path" ] || continue
  [ -e "$path" ] || echo "$path" >>/var/lib/kubectl-etcd/carried
done
