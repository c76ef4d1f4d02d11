# Stops a member: its unit, or else the kubelet and the whole control plane. Sets $service to the
# unit that it has stopped.
# Variables: unit
. lib/processes.sh
if [ -n "$unit" ]; then
  # It would wait for seconds to hand over to members that are stopping too.
  (sleep 3; systemctl kill -s KILL "$unit") >/dev/null 2>&1 8>&- & late=$!
  service=$unit
  . lib/stop-service.sh
  kill $late 2>/dev/null || true
else
  # Moving a manifest stops nothing if the kubelet has started since the API was lost.
  # shellcheck disable=SC2046 # a word for each process
  signal() { kill "-$1" $(pids_of "$2") 2>/dev/null || true; }
  service=kubelet
  . lib/stop-service.sh
  for name in kube-apiserver kube-controller-manager kube-scheduler; do signal KILL $name; done
  signal TERM etcd; within 2 is_gone etcd || true
  # The runtime may still be starting what the kubelet asked for last.
  has_ended() { signal KILL "$1"; is_gone "$1"; }
  for name in kube-apiserver kube-controller-manager kube-scheduler etcd; do
    within 30 has_ended $name || fail "$name does not stop"
  done
fi
