# Removes what a join has kept on the host for its own use.
# Variables: none
rm -rf /var/lib/kubectl-etcd/addons /var/lib/kubectl-etcd/carried /run/kubectl-etcd
