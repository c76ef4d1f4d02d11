"""Whether TCP gets from one host to another, before anything there listens."""

import contextlib
from collections.abc import Iterator, Sequence

from kubectl_etcd.core.addresses import with_port
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.hosts.dialogue import Dialogue
from kubectl_etcd.hosts.host import Host

CONNECT_SECONDS = 4

# Without a listener, a firewall that rejects could not be told from an open way. A port that is
# taken has one already.
_LISTEN = """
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
kill $pids 2>/dev/null || true; wait
"""
_CONNECT = f"""
command -v bash >/dev/null || fail "bash is missing"
set -f; set -- $places
while [ $# -gt 0 ]; do
  (said=$(timeout {CONNECT_SECONDS} bash -c ': <>"/dev/tcp/$0/$1"' "$1" "$2" 2>&1) ||
    echo "$1 $2 $(printf %s "${{said:-no answer}}" | head -n 1 | sed 's/.*: //')") &
  shift 2
done
wait
"""


@contextlib.contextmanager
def listening(host: Host, address: str, ports: Sequence[int]) -> Iterator[bool]:
    """False if the host has no means to."""
    try:
        listener = Dialogue(host, _LISTEN, places=" ".join(with_port(address, p) for p in ports))
    except Failure:
        yield False
        return
    try:
        yield listener.says(b"listening", 15)
    finally:
        listener.end(wait_seconds=10)  # kubeadm wants these ports free


def failures(host: Host, places: Sequence[tuple[str, int]]) -> dict[tuple[str, int], str]:
    """Why the host cannot connect, for each place where it cannot."""
    words = " ".join(f"{address} {port}" for address, port in places)
    lines = host.run(_CONNECT, places=words).decode(errors="replace").splitlines()
    parts = (line.split(" ", 2) for line in lines)
    return {(address, int(port)): why.lower() for address, port, why in parts}
