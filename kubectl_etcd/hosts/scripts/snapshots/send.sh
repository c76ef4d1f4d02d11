# Prints a snapshot that this host keeps.
# Variables: name
cat "/var/lib/kubectl-etcd/snapshots/$name"
