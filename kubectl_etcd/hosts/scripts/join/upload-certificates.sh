# Runs kubeadm's upload-certs with the configuration on standard input.
# Variables: length
. lib/no-proxy.sh
file=; trap 'rm -f "$file"' EXIT; fail_on_signals
umask 077; mkdir -p /run/kubectl-etcd; file=$(mktemp -p /run/kubectl-etcd)
cat >"$file"; [ "$(wc -c <"$file")" = "$length" ] || fail "the configuration arrived in part"
kubeadm init phase upload-certs --upload-certs --config "$file"
