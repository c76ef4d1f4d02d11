# Restarts an API server that has been without etcd. It does not end by itself, and its kubelet may
# be backing off.
# Variables: none
. lib/processes.sh
systemctl stop kubelet
# shellcheck disable=SC2046 # a word for each process
kill -KILL $(pids_of kube-apiserver) 2>/dev/null || true
systemctl start kubelet
