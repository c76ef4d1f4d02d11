# Stops the job, and removes its files.
# Variables: none
. lib/transient-units.sh
stop_transient kubectl-etcd-job; rm -rf /run/kubectl-etcd
