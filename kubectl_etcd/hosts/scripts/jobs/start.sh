# Starts the script on standard input as a systemd unit. $main is jobs/main.sh.
# Variables: whole, main
. lib/put.sh
! systemctl is-active --quiet kubectl-etcd-job || fail "an earlier join or reset is still running"
umask 077; mkdir -p /run/kubectl-etcd; cd /run/kubectl-etcd; rm -f job.*
put job.sh 600 "$whole"; put_text job.main 600 "$main"
systemctl reset-failed kubectl-etcd-job 2>/dev/null || true
systemd-run --quiet --collect --unit=kubectl-etcd-job /bin/sh /run/kubectl-etcd/job.main
