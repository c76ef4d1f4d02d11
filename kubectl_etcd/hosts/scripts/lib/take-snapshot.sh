# Saves a snapshot as `incoming`. Hosts have no etcdctl, but the member's own container does.
# Variables: data_dir, programs_dir, url, ca, cert, key, limit
. lib/processes.sh
. lib/members-programs.sh
etcdctl=$(members_programs)/etcdctl || fail "no etcdctl is beside the etcd on $data_dir"
env -i "$etcdctl" --endpoints="$url" --cacert="$ca" --cert="$cert" --key="$key" \
  --command-timeout="${limit}s" snapshot save incoming >&2
