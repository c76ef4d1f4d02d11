# Stops kube-vip, and waits until the host has lost the floating addresses.
# Variables: manifests, floating
. lib/stop-static-pods.sh
has_let_go() { ! addresses | grep -qxF "$address"; }
park
for address in $floating; do within 45 has_let_go || fail "kube-vip keeps $address"; done
