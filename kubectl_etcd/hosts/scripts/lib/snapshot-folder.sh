# Enters the folder of snapshots. `keep` stores the one on standard input, and the newest other.
# Variables: name
. lib/put.sh
umask 077; mkdir -p /var/lib/kubectl-etcd/snapshots
chmod 700 /var/lib/kubectl-etcd /var/lib/kubectl-etcd/snapshots
cd /var/lib/kubectl-etcd/snapshots
rm -f incoming* .kubectl-etcd.*; trap 'rm -f incoming*' EXIT
keep() {
  put "$name" 600 snapshot
  # shellcheck disable=SC2010 # the names are times, and ls sorts them
  ls -r | grep '[.]db$' | grep -vxF "$name" | tail -n +2 | xargs rm -f
}
