"""One change at a time, while etcd takes no writes: a lock on each host that can be reached."""

import contextlib
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import wait

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.words import command
from kubectl_etcd.hosts import lock as host_lock
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.hosts.lock import LockedHost
from kubectl_etcd.operations import lock, store
from kubectl_etcd.operations.history import operator
from kubectl_etcd.operations.reporter import Reporter
from kubectl_etcd.operations.session import Session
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
    session: Session, hosts: Mapping[str, Host], words: Sequence[str], reporter: Reporter
) -> Iterator[HostLocks]:
    """`hosts` are by address. All runs take them in one order, so one of two rivals wins."""
    claim, locked = store.claim(operator(), command(*words)), dict[str, LockedHost]()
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
        session.history.begin(words, ())
        yield HostLocks(locked)
    finally:
        wait([spawn(host.release) for host in locked.values()])


@contextlib.contextmanager
def wherever_possible(
    session: Session, cluster: Cluster, words: Sequence[str], reporter: Reporter
) -> Iterator[lock.Held]:
    """Under an alarm nobody else can take etcd's lock either."""
    if not cluster.etcd.alarms:
        with lock.held(session, words) as in_etcd:
            yield in_etcd
        return

    def reach(seat: Seat) -> Host | None:
        if session.connector and seat.member and seat.member.answers:
            with contextlib.suppress(Unreachable):
                return session.connector.of_node(seat.name, seat.address)
        return None

    found = zip(cluster.seats, each(reach, cluster.seats), strict=True)
    hosts = {seat.address: host for seat, host in found if host}
    if not hosts:
        reporter.warn(
            "etcd cannot hold the lock under an alarm, and no host can be reached to hold it. "
            "See that nobody else runs this at the same time."
        )
    with held(session, hosts, words, reporter) as on_hosts:
        yield on_hosts
