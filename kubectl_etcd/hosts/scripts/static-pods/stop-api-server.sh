# Stops the API server. $port is in hexadecimal. Once that is closed, the server only waits for
# watches, which a second signal ends.
# Variables: manifests, port
. lib/stop-static-pods.sh
is_closed() { ! cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep -q ":$port 0*:0000 0A "; }
park
if within 75 is_closed; then
  # shellcheck disable=SC2046 # a word for each process
  within 1 is_gone kube-apiserver || kill -TERM $(pids_of kube-apiserver) 2>/dev/null || true
fi
within 10 is_gone kube-apiserver || force kube-apiserver
