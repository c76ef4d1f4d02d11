# Stops a member for good, and moves its data to $aside.
# Variables: unit, file, data_dir, aside
. lib/transient-units.sh
# What an unfinished change has left running must not start the kubelet, or go on joining.
drop_safety_net; stop_transient kubectl-etcd-job
. switchover/halt.sh
umask 077; mkdir -p "$aside"
# The settings go with their data: put back alone, they could begin an empty cluster too.
if [ -n "$unit" ]; then
  systemctl disable --quiet "$unit"
  for found in "$file" "$file.parked"; do [ ! -e "$found" ] || mv "$found" "$aside/"; done
else
  mkdir -p /var/lib/kubectl-etcd/parked
  for file in /etc/kubernetes/manifests/*; do
    [ ! -f "$file" ] || mv "$file" /var/lib/kubectl-etcd/parked/
  done
  [ ! -e /var/lib/kubectl-etcd/parked/etcd.yaml ] ||
    mv /var/lib/kubectl-etcd/parked/etcd.yaml "$aside/"
  sync -f /etc/kubernetes/manifests; signal TERM kube-vip
  [ ! -e /run/kubectl-etcd-lock/stopped-kubelet ] || systemctl start kubelet
fi
rm -f "/run/kubectl-etcd-lock/stopped-$service"
[ ! -e "$data_dir/member" ] || mv -T "$data_dir/member" "$aside/member"
sync -f "$data_dir"
