"""Whether TCP gets from one host to another, before anything there listens."""

import contextlib
from collections.abc import Iterator, Sequence

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import with_port
from kubectl_etcd.hosts.dialogue import Dialogue
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script

CONNECT_SECONDS = 4


@contextlib.contextmanager
def listening(host: Host, address: str, ports: Sequence[int]) -> Iterator[bool]:
    """False if the host has no means to."""
    places = " ".join(with_port(address, port) for port in ports)
    try:
        listener = Dialogue(host, Script("ports/listen"), places=places)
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
    output = host.run(Script("ports/connect"), places=words, limit=str(CONNECT_SECONDS))
    lines = output.decode(errors="replace").splitlines()
    parts = (line.split(" ", 2) for line in lines)
    return {(address, int(port)): why.lower() for address, port, why in parts}
