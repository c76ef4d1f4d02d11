# systemd runs this without the prelude, so it ends a pause within a second whatever becomes of the
# plugin, its connection or api-server/pause.sh. $1 is that script's process, and the rest are the
# servers.
# Variables: none
script=$1; shift; seen=
while [ -d "/proc/$script" ]; do
  sleep 0.4
  [ -z "$seen" ] || kill -CONT "$@"
  seen=$(for pid; do grep -s '^State:.T' "/proc/$pid/status"; done)
done
kill -CONT "$@"
