"""A script that a host runs by itself after a while, unless it is called off.

It takes back a change that may cut the very way by which the plugin would take it back.
"""

import contextlib
import threading
from collections.abc import Iterator

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.hosts.files import PUT, fingerprint
from kubectl_etcd.hosts.host import Host, with_variables
from kubectl_etcd.hosts.jobs import stopping
from kubectl_etcd.support.threads import spawn

UNIT = "kubectl-etcd-safety-net"
RENEW_SECONDS = 10
_FILE = f"/run/{UNIT}.sh"
_STOP = stopping(UNIT)
DISARM = f"{_STOP}; rm -f {_FILE}"
# An earlier net stays until the new script is there.
_ARM = f"""{PUT}
put {_FILE} 600 "$whole"; {_STOP}
systemctl reset-failed {UNIT} 2>/dev/null || true
systemd-run --quiet --collect --unit={UNIT} /bin/sh {_FILE}
"""
# The delay begins again whenever the file is touched. Uptime holds when the clock is set.
# Whoever removes the file first has won: the script, or `disarm`.
_WAIT = f"""
seen=never
while read -r now _ </proc/uptime; now=${{now%.*}}; do
  touched=$(stat -c %y {_FILE}) || exit 0
  [ "$touched" = "$seen" ] || {{ seen=$touched; due=$((now + delay)); }}
  [ "$now" -lt "$due" ] || break
  sleep 1
done
rm {_FILE}; umask 077
"""


def arm(host: Host, seconds: int, script: str, **variables: str) -> None:
    data = with_variables(_WAIT + script, variables | {"delay": str(seconds)}).encode()
    host.run(_ARM, stdin=data, whole=fingerprint(data))


@contextlib.contextmanager
def held_off(host: Host) -> Iterator[None]:
    """However long the block takes, the delay counts from when the host last heard of it."""
    is_over = threading.Event()

    def renew() -> None:
        while not is_over.wait(RENEW_SECONDS):
            with contextlib.suppress(Failure):
                host.run(f"touch -c {_FILE}")

    spawn(renew)
    try:
        yield
    finally:
        is_over.set()


def disarm(host: Host) -> bool:
    """False if it was too late. A script that has begun is left to finish."""
    return bool(host.run(f"rm {_FILE} 2>/dev/null || exit 0; {_STOP}; echo yes"))
