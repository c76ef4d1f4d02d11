"""One change at a time. The lock is a key on an etcd lease, so a killed holder's frees itself."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Protocol
from uuid import uuid4

from kubectl_etcd.connect.etcd import EtcdConnection
from kubectl_etcd.core import advice
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.core.words import command
from kubectl_etcd.engine.history import operator
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.etcd.client import Entry, EtcdError
from kubectl_etcd.observe import store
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


def claim(operator: str, command: str) -> str:
    """No two are alike."""
    return json.dumps(
        {"format": store.CLAIM_FORMAT, "operator": operator, "command": command, "id": uuid4().hex}
    )


def _with_step(claimed: str, step: str) -> str:
    return json.dumps(json.loads(claimed) | {"step": step})


def refusal(claimed: bytes) -> Refused:
    objection = advice.about_lock(store.holder_of(claimed))
    return Refused.by("locked", objection.message, objection.fix)


class Lock:
    def __init__(self, etcd: EtcdConnection, lease: int, granted_at: float) -> None:
        self._etcd = etcd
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
            key, value = self.claim[0], _with_step(self.claim[1], step)
            self._etcd.any(lambda client: client.put(key, value, self._lease))
            self._told = step

    def _renew(self) -> None:
        asked_at = time.time()
        if self._etcd.any(lambda client: client.renew(self._lease)):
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
def held(etcd: EtcdConnection, words: Sequence[str]) -> Iterator[Lock]:
    asked_at = time.time()
    etcd.own_lease = lease = etcd.any(lambda client: client.grant(LEASE_SECONDS))
    key, value = f"{store.LOCKS}{lease:x}", claim(operator(), command(*words))
    lock = Lock(etcd, lease, asked_at)
    try:
        spawn(lock.keep)
        etcd.any(lambda client: client.put(key, value, lease))
        oldest = store.read(etcd).lock
        if not oldest:
            raise LockLost
        if oldest.lease != lease:
            raise refusal(oldest.value)
        lock.claim = key, value
        yield lock
    finally:
        lock.released.set()
        with contextlib.suppress(EtcdError, TimeoutError):
            spawn(lambda: etcd.any(lambda client: client.revoke(lease))).result(8)


def outlast_dead_holder(etcd: EtcdConnection, lock: Entry | None, reporter: Reporter) -> None:
    """Returns when the lock is free, or as soon as its holder shows that it is alive."""
    least = LEASE_SECONDS
    if not lock or not lock.lease:
        return
    reporter.note(TAKEN)
    deadline = time.monotonic() + 2 * LEASE_SECONDS
    while time.monotonic() < deadline:
        left = etcd.any(lambda client: client.seconds_left(lock.lease))
        if left < 0 or left > least:
            return
        least = left
        time.sleep(0.5)
