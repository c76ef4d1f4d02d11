"""Where the plugin keeps things on a host, and shell functions that its scripts share."""

from kubectl_etcd.core.nodes import STATE_DIR

SNAPSHOT_DIR = f"{STATE_DIR}/snapshots"
SETTINGS_DIR = f"{STATE_DIR}/settings"
# The host's own static pods, kept through a reset that a join follows.
ADDON_DIR = f"{STATE_DIR}/addons"
# The files that an unfinished join has copied here.
CARRIED_LIST = f"{STATE_DIR}/carried"
KUBECONFIGS = "admin.conf super-admin.conf kubelet.conf controller-manager.conf scheduler.conf"

# A workload may run an etcd or an API server too, but not in the host's network.
PROCESSES = """
pids_of() {
  for comm in $(grep -lxF "$(printf %.15s "$1")" /proc/[0-9]*/comm 2>/dev/null); do
    pid=${comm#/proc/}; pid=${pid%/comm}
    if [ "/proc/$pid/ns/net" -ef /proc/1/ns/net ]; then echo "$pid"; fi
  done
}
is_gone() { [ -z "$(pids_of "$1")" ]; }
# The folder with the programs of the running member, whatever the runtime. Its container is known
# by the data folder that is mounted in it, which no name could fake. A unit's are in
# $programs_dir.
members_programs() {
  [ ! -x "${programs_dir:-/nonexistent}/etcdctl" ] || { echo "$programs_dir"; return; }
  for pid in $(pids_of etcd); do
    inside=$(tr '\\0' '\\n' <"/proc/$pid/cmdline" | sed -n 's/^--data-dir=//p')
    [ "/proc/$pid/root$inside" -ef "$data_dir" ] || continue
    for folder in /proc/$pid/root/usr/local/bin /proc/$pid/root/usr/bin; do
      [ ! -x "$folder/etcdctl" ] || { echo "$folder"; return; }
    done
  done
  return 1
}
within() {
  end=$(($(date +%s) + $1)); shift
  until "$@"; do [ "$(date +%s)" -le "$end" ] || return 1; sleep 0.1; done
}
"""
