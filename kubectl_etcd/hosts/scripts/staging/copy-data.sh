# Copies a stopped member's data to the working folder, and prints the name of its last log file.
# Variables: work, data_dir, unit
. lib/processes.sh
umask 077; mkdir "$work/copy"
[ ! -e "$data_dir/member" ] || cp -a "$data_dir/member" "$work/copy/"
if [ -n "$unit" ]; then [ "$(systemctl is-active "$unit")" != active ]; else is_gone etcd; fi ||
  fail "etcd has started again while its data was copied"
# shellcheck disable=SC2010 # etcd's names are hexadecimal, and ls sorts them
ls "$work/copy/member/wal" 2>/dev/null | grep '[.]wal$' | tail -n 1
