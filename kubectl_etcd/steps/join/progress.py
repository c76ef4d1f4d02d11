"""Whether a new member's data still grows."""

import time

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.members import Etcd
from kubectl_etcd.core.words import size
from kubectl_etcd.engine.control import Control
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.node import join as kubeadm

# A member that cannot find its peers exits, and its next start may well succeed.
FATAL_SECONDS = 30
WORTH_SHOWING = 10**7


class Stalled(Failure):
    pass


class JoinProgress:
    def __init__(self, control: Control, host: Host, data_dir: str) -> None:
        self._control, self._host, self._data_dir = control, host, data_dir
        # The most so far, so that a transfer that keeps starting again is no progress.
        self._received = 0
        self.mark()

    def mark(self) -> None:
        self._made_at = time.monotonic()

    @property
    def is_overdue(self) -> bool:
        """Whether a member that does not run has had its time to start."""
        return time.monotonic() > self._made_at + FATAL_SECONDS

    def measure(self, etcd: Etcd) -> None:
        received = self._control.persist(lambda: kubeadm.data_size(self._host, self._data_dir))
        # A member that has caught up goes on growing with the cluster, which is no progress.
        received = min(received, max(member.db_size or 0 for member in etcd.members))
        if received > self._received:
            self._received = received
            self.mark()
            whole = max(member.db_in_use or 0 for member in etcd.members)
            if whole > WORTH_SHOWING and received < whole * 0.9:
                self._control.note(f"catching up: {size(received)} of about {size(whole)}")

    def insist(self) -> None:
        if time.monotonic() > self._made_at + (seconds := self._control.timeout):
            raise Stalled(f"it has made no progress for {seconds:g} s")
