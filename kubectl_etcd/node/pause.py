"""Holds API servers still for the instant in which etcd changes its leader.

A leader that is handing over silently drops the writes that followers forward to it, and their
clients wait out a 7 s timeout. A write that is held back for a moment is only late.
"""

import contextlib
import time
from collections.abc import Iterator, Sequence

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.hosts.dialogue import Dialogue
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support.threads import each

ARM_SECONDS, PAUSE_SECONDS = 10, 0.3
# For writes that were on their way to be committed.
DRAIN_SECONDS = 0.05


def _pause(server: Dialogue) -> bool:
    server.prompt()
    return server.says(b"paused", PAUSE_SECONDS)


@contextlib.contextmanager
def paused(hosts: Sequence[Host]) -> Iterator[int]:
    """Yields how many were paused. A host that cannot be is left out, and nothing fails."""
    script, watchdog = Script("api-server/pause"), Script("api-server/pause-watchdog")
    with contextlib.ExitStack() as stack:
        servers = []
        # A pod is reached through the very servers that would be paused.
        for host in (host for host in hosts if not host.is_through_pod):
            with contextlib.suppress(Failure, OSError):
                servers.append(Dialogue(host, script, watchdog=watchdog.text))
                stack.callback(servers[-1].end)
        armed = each(lambda server: server if server.says(b"armed", ARM_SECONDS) else None, servers)
        count = sum(each(_pause, filter(None, armed)))
        time.sleep(DRAIN_SECONDS)
        yield count
