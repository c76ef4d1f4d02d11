"""One change at a time, while etcd takes no writes: a lock on each host that can be reached."""

import contextlib
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import wait

from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.words import command
from kubectl_etcd.engine import lock
from kubectl_etcd.engine.history import operator
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.hosts import lock as host_lock
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.hosts.lock import LockedHost
from kubectl_etcd.observe import store
from kubectl_etcd.support.threads import each, spawn

# Long enough for the lock of a run whose workstation has vanished to free itself.
OUTLAST_SECONDS = host_lock.SILENCE_SECONDS + 3


class HostLocks:
    def __init__(self, hosts: Mapping[str, LockedHost]) -> None:
        self.hosts = hosts

    def check(self) -> None:
        if not all(host.is_held for host in self.hosts.values()):
            raise lock.LockLost

    def announce(self, step: str) -> None:
        pass  # `status` does not read these locks


def any_is_locked(hosts: Collection[Host]) -> bool:
    return any(each(host_lock.holder, hosts))


def live_holder(hosts: Collection[Host], reporter: Reporter) -> str | None:
    deadline = time.monotonic() + OUTLAST_SECONDS
    while claim := max(each(host_lock.holder, hosts), default=b""):
        if time.monotonic() > deadline:
            return store.holder_of(claim)
        reporter.note(lock.TAKEN)
        time.sleep(0.5)
    return None


@contextlib.contextmanager
def held(
    hosts: Mapping[str, Host], words: Sequence[str], reporter: Reporter
) -> Iterator[HostLocks]:
    """`hosts` are by address. All runs take them in one order, so one of two rivals wins."""
    claim, locked = lock.claim(operator(), command(*words)), dict[str, LockedHost]()
    deadline = time.monotonic() + OUTLAST_SECONDS
    try:
        for address, host in sorted(hosts.items()):
            while True:
                locked[address] = LockedHost(host, claim)
                if locked[address].acquire():
                    break
                locked.pop(address).release()
                if time.monotonic() > deadline:
                    raise lock.refusal(host_lock.holder(host))
                reporter.note(lock.TAKEN)
                time.sleep(0.5)
        yield HostLocks(locked)
    finally:
        wait([spawn(host.release) for host in locked.values()])


@contextlib.contextmanager
def wherever_possible(
    connections: Connections, cluster: Cluster, words: Sequence[str], reporter: Reporter
) -> Iterator[lock.Held]:
    """Under an alarm nobody else can take etcd's lock either."""
    if not cluster.etcd.alarms:
        with lock.held(connections.etcd, words) as in_etcd:
            yield in_etcd
        return

    def reach(cp_node: ControlPlaneNode) -> Host | None:
        if connections.ssh and cp_node.member and cp_node.member.answers:
            with contextlib.suppress(Unreachable):
                return connections.ssh.of_node(cp_node.name, cp_node.address)
        return None

    found = zip(cluster.cp_nodes, each(reach, cluster.cp_nodes), strict=True)
    hosts = {cp_node.address: host for cp_node, host in found if host}
    if not hosts:
        reporter.warn(
            "etcd cannot hold the lock under an alarm, and no host can be reached to hold it. "
            "See that nobody else runs this at the same time."
        )
    with held(hosts, words, reporter) as on_hosts:
        yield on_hosts
