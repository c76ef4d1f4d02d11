# Calls the net off and prints `yes`, unless its script has begun.
# Variables: none
. lib/transient-units.sh
rm /run/kubectl-etcd-safety-net.sh 2>/dev/null || exit 0
stop_transient kubectl-etcd-safety-net; echo yes
