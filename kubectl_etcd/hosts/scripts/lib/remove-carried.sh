# Removes the files that an unfinished join has copied here.
# Variables: none
if [ -f /var/lib/kubectl-etcd/carried ]; then
  while IFS= read -r file; do rm -f "$file"; done </var/lib/kubectl-etcd/carried
  rm /var/lib/kubectl-etcd/carried
fi
