# Prints the folder with the programs of the running member, whatever the runtime. Its container is
# known by the data folder that is mounted in it, which no name could fake. A unit's are in
# $programs_dir. Needs lib/processes.sh.
# Variables: data_dir, programs_dir
members_programs() {
  [ ! -x "${programs_dir:-/nonexistent}/etcdctl" ] || { echo "$programs_dir"; return; }
  for pid in $(pids_of etcd); do
    inside=$(tr '\0' '\n' <"/proc/$pid/cmdline" | sed -n 's/^--data-dir=//p')
    [ "/proc/$pid/root$inside" -ef "$data_dir" ] || continue
    for folder in /proc/$pid/root/usr/local/bin /proc/$pid/root/usr/bin; do
      [ ! -x "$folder/etcdctl" ] || { echo "$folder"; return; }
    done
  done
  return 1
}
