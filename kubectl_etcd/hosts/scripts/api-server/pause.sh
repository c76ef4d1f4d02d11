# Prints `armed`. Stops the API server at the first line of input, and lets it go on at the second.
# $watchdog is api-server/pause-watchdog.sh.
# Variables: watchdog
. lib/processes.sh
pids=$(pids_of kube-apiserver); [ -n "$pids" ]
# systemd would expand a single $.
escaped=$(printf %s "$watchdog" | sed 's/[$]/$$/g')
# shellcheck disable=SC2086 # a word for each process
systemd-run --quiet --collect --service-type=exec /bin/sh -c "$escaped" sh $$ $pids
# shellcheck disable=SC2086 # a word for each process
exec timeout 30 sh -ec '
  echo armed; read -r _; kill -STOP "$@"
  echo paused; read -r _ || true; kill -CONT "$@"' sh $pids
