"""A lock on a host, for when etcd cannot hold one. It lasts while the plugin keeps saying so.

As it ends, however that comes about, the host runs the undoing that was left with it.
"""

import threading

from kubectl_etcd.hosts import files
from kubectl_etcd.hosts.dialogue import Dialogue
from kubectl_etcd.hosts.host import Host, with_variables
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support import process
from kubectl_etcd.support.threads import spawn

LOCK_DIR = "/run/kubectl-etcd-lock"
SILENCE_SECONDS, PULSE_SECONDS = 25, 2
UNDO_SECONDS = 20


class LockedHost(Host):
    """Runs a command only while this very claim holds the lock."""

    def __init__(self, host: Host, claim: str) -> None:
        self.name, self.is_this_machine = host.name, host.is_this_machine
        self._host = host
        self.conditions = host.conditions + Script("lock/still-held").given({"claim": claim})
        self._holder = Dialogue(
            host, Script("lock/hold"), claim=claim, silence=str(SILENCE_SECONDS)
        )
        self._released = threading.Event()

    def acquire(self) -> bool:
        if is_held := self._holder.says(b"held", SILENCE_SECONDS):
            spawn(self._keep)
        return is_held

    def _keep(self) -> None:
        while not self._released.wait(PULSE_SECONDS):
            self._holder.prompt()

    @property
    def is_held(self) -> bool:
        return self._holder.is_running

    def release(self) -> None:
        self._released.set()
        self._holder.end(UNDO_SECONDS)

    def leave_undoing(self, script: Script, **variables: str) -> None:
        files.write(self, f"{LOCK_DIR}/undo", with_variables(script, variables).encode())

    def argv(self, script: str) -> list[str]:
        return self._host.argv(script)

    def output(self, done: process.Finished) -> bytes:
        return self._host.output(done)


def holder(host: Host) -> bytes:
    """The claim of whoever holds it."""
    return host.run(Script("lock/holder"))
