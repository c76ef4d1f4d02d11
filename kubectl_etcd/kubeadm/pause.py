"""Holds API servers still for the instant in which etcd changes its leader.

A leader that is handing over silently drops the writes that followers forward to it, and their
clients wait out a 7 s timeout. A write that is held back for a moment is only late.
"""

import contextlib
import time
from collections.abc import Iterator, Sequence

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.nodes import API_SERVER
from kubectl_etcd.hosts.dialogue import Dialogue
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.paths import PROCESSES
from kubectl_etcd.support.threads import each

ARM_SECONDS, PAUSE_SECONDS = 10, 0.3
# For writes that were on their way to be committed.
DRAIN_SECONDS = 0.05

# systemd runs this, so it ends the pause within a second whatever becomes of the plugin, its
# connection or the script below. $1 is that script, and the rest are the servers.
_WATCHDOG = """
script=$1; shift; seen=
while [ -d "/proc/$script" ]; do
  sleep 0.4
  [ -z "$seen" ] || kill -CONT "$@"
  seen=$(for pid; do grep -s '^State:.T' "/proc/$pid/status"; done)
done
kill -CONT "$@"
"""
_PAUSE = f"""{PROCESSES}
pids=$(pids_of {API_SERVER}); [ -n "$pids" ]
# systemd would expand a single $.
escaped=$(printf %s "$watchdog" | sed 's/[$]/$$/g')
systemd-run --quiet --collect --service-type=exec /bin/sh -c "$escaped" sh $$ $pids
exec timeout 30 sh -ec '
  echo armed; read -r _; kill -STOP "$@"
  echo paused; read -r _ || true; kill -CONT "$@"' sh $pids
"""


def _pause(server: Dialogue) -> bool:
    server.prompt()
    return server.says(b"paused", PAUSE_SECONDS)


@contextlib.contextmanager
def paused(hosts: Sequence[Host]) -> Iterator[int]:
    """Yields how many were paused. A host that cannot be is left out, and nothing fails."""
    with contextlib.ExitStack() as stack:
        servers = []
        # A pod is reached through the very servers that would be paused.
        for host in (host for host in hosts if not host.is_through_pod):
            with contextlib.suppress(Failure, OSError):
                servers.append(Dialogue(host, _PAUSE, watchdog=_WATCHDOG))
                stack.callback(servers[-1].end)
        armed = each(lambda server: server if server.says(b"armed", ARM_SECONDS) else None, servers)
        count = sum(each(_pause, filter(None, armed)))
        time.sleep(DRAIN_SECONDS)
        yield count
