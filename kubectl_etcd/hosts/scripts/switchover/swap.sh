# Stops a member, moves its data to $aside, and puts the staged data in its place.
# Variables: unit, file, data_dir, aside, work
. lib/transient-units.sh
# What an unfinished change has left running must not start the kubelet, or go on joining.
drop_safety_net; stop_transient kubectl-etcd-job
. switchover/halt.sh
umask 077; mkdir -p "$aside"
[ -d "$work/new/member" ] || fail "the staged data is gone"
rm -f "/run/kubectl-etcd-lock/stopped-$service"
# With its settings away, not even a power cut lets etcd begin an empty cluster.
if [ -n "$unit" ]; then
  [ ! -e "$file" ] || mv "$file" "$file.parked"; sync -f "${file%/*}"
else
  mkdir -p /var/lib/kubectl-etcd/parked
  [ ! -e "$file" ] || mv "$file" /var/lib/kubectl-etcd/parked/
  sync -f /etc/kubernetes/manifests /var/lib/kubectl-etcd/parked
fi
[ ! -e "$data_dir/member" ] || mv -T "$data_dir/member" "$aside/member"
mv -T "$work/new/member" "$data_dir/member"; sync -f "$data_dir"
rmdir "$aside" 2>/dev/null || true
