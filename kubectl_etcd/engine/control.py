"""What the engine gives a running step: a voice, the lock's check, and waits that heed the lock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.plan import Step
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.kube.api import ApiDown
from kubectl_etcd.support.process import TimedOut

T = TypeVar("T")
# How long a host may be out of reach before a step on it fails.
RECONNECT_SECONDS = 20
# A kubelet's restart cuts a pod's connection for about this long, which is not worth a word.
BLIP_SECONDS = 5


class TryAgain(Failure):
    """The step did not take effect. It may be tried again, after a new look and new verdicts."""


@dataclass(frozen=True)
class Control:
    reporter: Reporter
    lock: Held
    timeout: float
    # For a step whose preparation takes long. Gives the step as it is planned now, or raises.
    judge_again: Callable[[], Step]

    def note(self, text: str) -> None:
        self.reporter.note(text)

    def warn(self, text: str) -> None:
        self.reporter.warn(text)

    def wait(
        self, what: str, attempt: Callable[[], T | None], pause: float = 0.5, seconds: float = 0
    ) -> T:
        """Until `attempt` gives something. The API and etcd may be away for a moment meanwhile."""
        seconds = min(seconds or self.timeout, self.timeout)
        deadline, cause = time.monotonic() + seconds, ""
        while time.monotonic() < deadline:
            try:
                self.lock.check()
                if result := attempt():
                    return result
                cause = ""
            except (ApiDown, EtcdError) as error:
                cause = f" Last: {error}."
            time.sleep(pause)
        raise TimedOut(f"Timed out after {seconds:g} s, waiting for {what}.{cause}")

    def persist(self, attempt: Callable[[], T]) -> T:
        """For a command on a host that is safe to repeat, through a connection that may drop."""
        since = None
        while True:
            try:
                return attempt()
            except Unreachable as error:
                since = since or time.monotonic()
                if time.monotonic() > since + RECONNECT_SECONDS:
                    raise
                if time.monotonic() > since + BLIP_SECONDS:
                    self.note(f"trying again: {error}")
                time.sleep(1)
                self.lock.check()

    def follow(self, host: Host, what: str) -> jobs.JobState:
        """Until the host's job ends. It goes on by itself while the connection is down."""

        def ended() -> jobs.JobState | None:
            state = self.persist(lambda: jobs.poll(host))
            return None if state.is_running else state

        return self.wait(f"{what} on {host.name}", ended, pause=0)
