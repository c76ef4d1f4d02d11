# Notes the server that a kubelet named before it was lent another. The dot keeps the file from the
# manifests.
# Variables: server
. lib/put.sh
[ -e /var/lib/kubectl-etcd/parked/.kubelet-server ] ||
  put_text /var/lib/kubectl-etcd/parked/.kubelet-server 600 "$server"
