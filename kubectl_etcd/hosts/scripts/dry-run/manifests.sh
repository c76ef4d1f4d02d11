# Prints the manifests that kubeadm would build from the configuration on standard input. $phases is
# dry-run/phases.sh.
# Variables: phases, etcd
. lib/apart.sh
apart "$phases" ${etcd:+"etcd local"}
