# Reports what kubeadm's preflight says of the configuration on standard input, and what listens.
# Variables: none
. lib/apart.sh
. lib/report.sh
apart 'cat >/etc/kubernetes/input
kubeadm init phase preflight --dry-run --config /etc/kubernetes/input 2>&1 || echo failed' |
  each said
ss -Hltnp 2>/dev/null | each listener
tail -n +2 /proc/swaps 2>/dev/null | each swap
say cgroups "$(stat -fc %T /sys/fs/cgroup)"
