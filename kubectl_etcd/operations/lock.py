"""One change at a time. The lock is a key on an etcd lease, so a killed holder's frees itself."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Protocol

from kubectl_etcd.core import advice
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.verdicts import Refused
from kubectl_etcd.core.words import command
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.operations import store
from kubectl_etcd.operations.history import operator
from kubectl_etcd.operations.reporter import Reporter
from kubectl_etcd.operations.session import Session
from kubectl_etcd.support.threads import spawn

LEASE_SECONDS, RENEW_SECONDS = 20, 3
TAKEN = "Another run has the lock. If it was killed, the lock frees itself in seconds."


class LockLost(Failure):
    def __init__(self) -> None:
        super().__init__("This run has lost the lock, and stops, since another may have begun.")


class Held(Protocol):
    def check(self) -> None:
        """Raises LockLost."""

    def announce(self, step: str) -> None:
        """For whoever follows with `status`."""


def refusal(claim: bytes) -> Refused:
    objection = advice.about_lock(store.holder_of(claim))
    return Refused.by("locked", objection.message, objection.fix)


class Lock:
    def __init__(self, session: Session, lease: int, granted_at: float) -> None:
        self._session = session
        self._lease = lease
        self._renewed_at = granted_at
        self._is_lost = False
        self.released = threading.Event()
        self.claim: tuple[str, str] | None = None
        self._step = self._told = ""

    def keep(self) -> None:
        while not self._is_lost and not self.released.wait(RENEW_SECONDS):
            with contextlib.suppress(EtcdError):
                self._renew()
                self._tell()

    def announce(self, step: str) -> None:
        self._step = step

    def _tell(self) -> None:
        if self.claim and (step := self._step) != self._told:
            key, value = self.claim[0], store.with_step(self.claim[1], step)
            self._session.survivors.any(lambda client: client.put(key, value, self._lease))
            self._told = step

    def _renew(self) -> None:
        asked_at = time.time()
        if self._session.survivors.any(lambda client: client.renew(self._lease)):
            self._renewed_at = asked_at
        else:
            self._is_lost = True

    def check(self) -> None:
        """Asks etcd only when in doubt. The wall clock also counts a laptop's sleep."""
        if not self._is_lost and not 0 <= time.time() - self._renewed_at < LEASE_SECONDS / 2:
            self._renew()
        if self._is_lost:
            raise LockLost


@contextlib.contextmanager
def held(session: Session, words: Sequence[str], nodes: Sequence[str] = ()) -> Iterator[Lock]:
    """`nodes` are those that the change concerns."""
    asked_at = time.time()
    session.own_lease = lease = session.survivors.any(lambda client: client.grant(LEASE_SECONDS))
    key, value = f"{store.LOCKS}{lease:x}", store.claim(operator(), command(*words))
    lock = Lock(session, lease, asked_at)
    try:
        spawn(lock.keep)
        session.survivors.any(lambda client: client.put(key, value, lease))
        oldest = store.read(session.survivors).lock
        if not oldest:
            raise LockLost
        if oldest.lease != lease:
            raise refusal(oldest.value)
        session.history.begin(words, nodes)
        lock.claim = key, value
        yield lock
    finally:
        lock.released.set()
        with contextlib.suppress(EtcdError, TimeoutError):
            spawn(lambda: session.survivors.any(lambda client: client.revoke(lease))).result(8)


def outlast_dead_holder(session: Session, reporter: Reporter) -> None:
    """Returns when the lock is free, or as soon as its holder shows that it is alive."""
    lock, least = session.stored.lock, LEASE_SECONDS
    if not lock or not lock.lease:
        return
    reporter.note(TAKEN)
    deadline = time.monotonic() + 2 * LEASE_SECONDS
    while time.monotonic() < deadline:
        left = session.survivors.any(lambda client: client.seconds_left(lock.lease))
        if left < 0 or left > least:
            return
        least = left
        time.sleep(0.5)
