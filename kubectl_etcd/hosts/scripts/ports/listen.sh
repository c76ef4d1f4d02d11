# Listens at each ADDRESS:PORT until a line arrives. Without a listener, a firewall that rejects
# could not be told from an open way. A port that is taken has one already.
# Variables: places
command -v systemd-socket-activate >/dev/null
pids=
for place in $places; do
  timeout 60 systemd-socket-activate --accept --listen="$place" /bin/true 2>/dev/null &
  pids="$pids $!"
done
for place in $places; do
  for _ in $(seq 30); do [ -z "$(ss -Hltn "sport = :${place##*:}")" ] || break; sleep 0.05; done
done
echo listening; read -r _ || true
# shellcheck disable=SC2086 # a word for each process
kill $pids 2>/dev/null || true; wait
