# Writes the files that `kubeadm join` reads, and makes its flags the arguments. Each line of
# $patches has a file's name, length, hash, and content in base64.
# Variables: configuration, discovery, patches, ignored
. lib/put.sh
. lib/apart.sh
waker=
trap 'rm -rf /run/kubectl-etcd/join; [ -z "$waker" ] || kill $waker 2>/dev/null || true' EXIT
rm -rf /run/kubectl-etcd/join; (umask 077; mkdir -p /run/kubectl-etcd/join/patches)
set -- --config=/run/kubectl-etcd/join/config ${ignored:+"--ignore-preflight-errors=$ignored"}
put_text /run/kubectl-etcd/join/config 600 "$configuration"
put_text /run/kubectl-etcd/join/discovery 600 "$discovery"
printf %s "$patches" | while read -r name length digest data; do
  printf %s "$data" | base64 -d | put "/run/kubectl-etcd/join/patches/$name" 600 "$length $digest"
done
