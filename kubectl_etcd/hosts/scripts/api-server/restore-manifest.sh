# A safety net: puts the old manifest back, but only for a server that does not come up. By then,
# the old list of members may be of no use any more.
# Variables: manifest, changed, url
. lib/put.sh
command -v kubectl >/dev/null && printf %s "$changed" |
  cmp -s - /etc/kubernetes/manifests/kube-apiserver.yaml || exit 0
for _ in 1 2 3; do
  ! kubectl --kubeconfig=/etc/kubernetes/admin.conf --server="$url" --tls-server-name=kubernetes \
    --cache-dir=/dev/null --request-timeout=5s get --raw /readyz || exit 0
  sleep 5
done
put_text /etc/kubernetes/manifests/kube-apiserver.yaml 600 "$manifest"
