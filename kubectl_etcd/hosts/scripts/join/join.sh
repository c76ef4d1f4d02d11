# A job: runs `kubeadm join`. With no $data_dir, etcd is external.
# Variables: configuration, discovery, patches, ignored, data_dir
. lib/join-inputs.sh
[ -z "$data_dir" ] || [ ! -e "$data_dir/member" ] || fail "error: $data_dir has a member's data"

# From 1.33 a new kubelet registers through its own API server, and has backed off for ever longer
# by the time that serves. A restart ends its wait, and leaves the pods running.
wake_kubelet() {
  until grep -q 'perform the TLS Bootstrap' job.log; do sleep 0.2; done
  server=$(sed -n 's/^ *server: *//p' /etc/kubernetes/bootstrap-kubelet.conf)
  host=${server#https://}; host=$(printf %s "${host%:*}" | tr -d '[]')
  command -v kubectl && addresses | grep -qxF "$host" || return 0
  until kubectl --kubeconfig=/etc/kubernetes/admin.conf --server="$server" --cache-dir=/dev/null \
    --request-timeout=10s get --raw /readyz; do sleep 0.3; done
  [ ! -e /etc/kubernetes/bootstrap-kubelet.conf ] || systemctl try-restart kubelet
}
wake_kubelet >/dev/null 2>&1 &
waker=$!

kubeadm join "$@"
