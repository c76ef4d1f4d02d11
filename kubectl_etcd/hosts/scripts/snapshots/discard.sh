# Removes the snapshots that this host keeps.
# Variables: none
rm -rf /var/lib/kubectl-etcd/snapshots
