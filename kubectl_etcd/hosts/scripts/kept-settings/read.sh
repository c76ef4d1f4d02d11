# Prints an erased host's archive.
# Variables: name
cat "/var/lib/kubectl-etcd/settings/$name"
