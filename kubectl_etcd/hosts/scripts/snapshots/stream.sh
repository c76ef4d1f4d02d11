# Takes a snapshot, and prints it. Once it is open, the file needs no name, and so cannot be left
# behind.
# Variables: data_dir, programs_dir, url, ca, cert, key, limit
scratch=; trap 'rm -rf "$scratch"' EXIT; fail_on_signals
umask 077; mkdir -p /var/lib/kubectl-etcd
scratch=$(mktemp -dp /var/lib/kubectl-etcd); readonly scratch; cd "$scratch"
. lib/take-snapshot.sh
exec <incoming; rm -r "$scratch"; rmdir /var/lib/kubectl-etcd 2>/dev/null || true
cat
