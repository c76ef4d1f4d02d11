# Makes a restore's working folder, and copies etcd's programs, since the container that they come
# from is about to stop. Old images have no etcdutl.
# Variables: work, image, data_dir, programs_dir
. lib/processes.sh
. lib/etcd-tools.sh
. lib/clear-staging.sh
umask 077; mkdir -p "$work" /var/lib/kubectl-etcd/tools/image; cd /var/lib/kubectl-etcd/tools
take() { cp "$1/etcd" "$1/etcdctl" . && { [ ! -e "$1/etcdutl" ] || cp "$1/etcdutl" .; }; }
if from=$(members_programs) && take "$from" 2>/dev/null; then :
elif has_image; then
  ctr -n k8s.io images mount "$image" /var/lib/kubectl-etcd/tools/image >/dev/null
  take image/usr/local/bin 2>/dev/null || take image/usr/bin
  ctr -n k8s.io images unmount --rm /var/lib/kubectl-etcd/tools/image >/dev/null
else
  from=$(hosts_programs) || fail "etcd's programs are nowhere to be had"; take "$from"
fi
[ -e etcdutl ] || ln -s etcdctl etcdutl
