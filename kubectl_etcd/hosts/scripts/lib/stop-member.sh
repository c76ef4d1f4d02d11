# Stops an external member for good, and defines what may then become of its settings and data.
# Variables: unit, file, data_dir
. lib/processes.sh
if [ -n "$unit" ]; then
  ! systemctl cat "$unit" >/dev/null 2>&1 || systemctl disable --quiet --now "$unit"
  ! systemctl is-active --quiet "$unit" || fail "$unit does not stop"
elif [ -e "$file" ] || [ -e /var/lib/kubectl-etcd/parked/etcd.yaml ]; then
  mkdir -p /var/lib/kubectl-etcd/parked
  [ ! -e "$file" ] || mv "$file" /var/lib/kubectl-etcd/parked/
  # shellcheck disable=SC2046 # a word for each process
  within 20 is_gone etcd || { systemctl stop kubelet; kill -KILL $(pids_of etcd) || true; }
  within 10 is_gone etcd || fail "etcd does not stop"
fi
drop_settings() {
  rm -f "$file" "$file.parked"
  [ -n "$unit" ] || {
    rm -f /var/lib/kubectl-etcd/parked/etcd.yaml
    rmdir /var/lib/kubectl-etcd/parked 2>/dev/null || true
  }
}
set_aside() {
  aside=$data_dir/kubectl-etcd/before-$(date -u +%Y%m%dT%H%M%SZ)
  [ -e "$data_dir/member" ] || return 0
  (umask 077; mkdir -p "$aside"); mv -T "$data_dir/member" "$aside/member"
}
