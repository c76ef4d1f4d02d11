# Removes an erased host's archive, and the folder with the last one.
# Variables: name
cd /var/lib/kubectl-etcd/settings; rm "$name"; rmdir "$PWD" 2>/dev/null || true
