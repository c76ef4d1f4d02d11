"""A script that a host runs by itself after a while, unless it is called off.

It takes back a change that may cut the very way by which the plugin would take it back.
"""

import contextlib
import threading
from collections.abc import Iterator

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.hosts.files import fingerprint
from kubectl_etcd.hosts.host import Host, with_variables
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support.threads import spawn

RENEW_SECONDS = 10


def arm(host: Host, seconds: int, script: Script, **variables: str) -> None:
    wait = Script("safety-net/wait").given({"delay": str(seconds)})
    data = with_variables(script, variables, conditions=wait).encode()
    host.run(Script("safety-net/arm"), stdin=data, whole=fingerprint(data))


@contextlib.contextmanager
def held_off(host: Host) -> Iterator[None]:
    """However long the block takes, the delay counts from when the host last heard of it."""
    is_over = threading.Event()

    def renew() -> None:
        while not is_over.wait(RENEW_SECONDS):
            with contextlib.suppress(Failure):
                host.run(Script("safety-net/renew"))

    spawn(renew)
    try:
        yield
    finally:
        is_over.set()


def disarm(host: Host) -> bool:
    """False if it was too late. A script that has begun is left to finish."""
    return bool(host.run(Script("safety-net/disarm")))
