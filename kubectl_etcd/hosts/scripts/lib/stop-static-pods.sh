# `park` moves the manifests, one on each line, out of the kubelet's folder. A kubelet that has not
# reached the API since it started ignores a missing manifest, and it would also restart whatever is
# killed. So `force`, the last resort, stops the kubelet first.
# Variables: manifests
. lib/processes.sh
park() {
  mkdir -p /var/lib/kubectl-etcd/parked
  printf '%s\n' "$manifests" | while IFS= read -r file; do
    [ ! -e "$file" ] || mv "$file" /var/lib/kubectl-etcd/parked/
  done
}
force() {
  systemctl stop kubelet
  # shellcheck disable=SC2046 # a word for each process
  kill -KILL $(pids_of "$1") 2>/dev/null || true
  within 10 is_gone "$1" || fail "$1 does not stop"
}
