# Calls the safety net off, and fails if it has given the kubelet its old server back.
# Variables: server
. lib/transient-units.sh
drop_safety_net
grep -qF "server: $server" /etc/kubernetes/kubelet.conf ||
  fail "its kubelet has the old address back"
