# Prints what /api says, a line for each time, at a server whose certificate has this name.
# Variables: server, name, times
command -v kubectl >/dev/null || exit 0
for _ in $(seq "$times"); do
  kubectl --kubeconfig=/etc/kubernetes/admin.conf --server="$server" --tls-server-name="$name" \
    --cache-dir=/dev/null --request-timeout=2s get --raw /api 2>/dev/null | tr -d '\n'; echo
done
