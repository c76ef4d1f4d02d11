# Starts the script on standard input as a systemd unit. An earlier net stays until the new script
# is there.
# Variables: whole
. lib/transient-units.sh
. lib/put.sh
put /run/kubectl-etcd-safety-net.sh 600 "$whole"; stop_transient kubectl-etcd-safety-net
systemctl reset-failed kubectl-etcd-safety-net 2>/dev/null || true
systemd-run --quiet --collect --unit=kubectl-etcd-safety-net /bin/sh /run/kubectl-etcd-safety-net.sh
