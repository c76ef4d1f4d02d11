"""A machine on which shell scripts run as root."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from subprocess import DEVNULL, Popen

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.hosts import Obstacle
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support import process

# As host/marks.sh prints them. What comes before is a login shell's banner, or sudo's warnings.
OUTPUT_MARK, _ERROR_MARK = b"kubectl-etcd output\n", "kubectl-etcd errors\n"
SSH_FAILED = 255


class Unreachable(Failure):
    def __init__(self, obstacle: Obstacle, message: str) -> None:
        super().__init__(message)
        self.obstacle = obstacle


class Host(ABC):
    name: str
    is_this_machine = False
    is_through_pod = False
    # Lines that run before each script, and may fail it.
    conditions = ""

    @abstractmethod
    def argv(self, script: str) -> list[str]:
        """A local command that runs the script there as root."""

    def command(self, script: Script, **variables: str) -> list[str]:
        """Values reach the script as quoted variables only. Secrets belong on standard input."""
        text = with_variables(script, variables, self.conditions)
        return self.argv(Script("host/marks").text + text)

    def run(
        self, script: Script, seconds: float = 30, stdin: bytes = b"", **variables: str
    ) -> bytes:
        try:
            done = process.run(self.command(script, **variables), seconds, stdin)
        except process.TimedOut:
            raise self._silent(seconds) from None
        return self.output(done)

    @contextlib.contextmanager
    def streaming(self, script: Script, seconds: float, **variables: str) -> Iterator[Popen[bytes]]:
        """Yields the running command, from which only the script's own output is left to read."""
        with process.started(self.command(script, **variables), DEVNULL) as child:
            try:
                process.skip_past(child, OUTPUT_MARK, seconds)
            except process.TimedOut:
                raise self._silent(seconds) from None
            yield child

    def output(self, done: process.Finished) -> bytes:
        """What the script of a `command` printed. Raises unless it ran to a good end."""
        done = without_banner(done)
        if done.code == SSH_FAILED:
            raise self.lost()
        if done.code:
            raise Failure(f"on {self.name}: {done.complaint}")
        return done.stdout

    def _silent(self, seconds: float) -> Unreachable:
        return Unreachable(Obstacle.SILENT, f"{self.name} did not answer within {seconds:g} s.")

    def lost(self, cause: str = "") -> Unreachable:
        message = f"the connection to {self.name} was lost{f' ({cause})' if cause else ''}."
        return Unreachable(Obstacle.SILENT, message)


def without_banner(done: process.Finished) -> process.Finished:
    stdout, stderr = done.stdout.split(OUTPUT_MARK, 1), done.stderr.split(_ERROR_MARK, 1)
    return replace(done, stdout=stdout[-1], stderr=stderr[-1])


def copy(
    source: Host, send: Script, target: Host, take: Script, seconds: float, **variables: str
) -> None:
    """Pipes one host's script into another's."""
    with source.streaming(send, max(seconds, 30), **variables) as sender:
        sent, taken = process.pipe(sender, target.command(take, **variables), seconds)
    failures: list[Failure] = []
    for host, done in ((source, sent), (target, taken)):
        try:
            host.output(done)
        except Failure as failure:
            failures.append(failure)
    if failures:
        causes = "; ".join(map(str, failures))
        message = f"Copying from {source.name} to {target.name} failed: {causes}"
        is_cut = any(isinstance(failure, Unreachable) for failure in failures)
        raise Unreachable(Obstacle.SILENT, message) if is_cut else Failure(message)


def with_variables(script: Script, variables: dict[str, str], conditions: str = "") -> str:
    return Script("host/prelude").text + conditions + script.given(variables)


class ProvenHost(Host):
    """Proves the machine again inside every command, so no reconnection can land elsewhere."""

    def __init__(self, host: Host, machine_id: str, address: str) -> None:
        self.name, self.is_this_machine = host.name, host.is_this_machine
        self.is_through_pod = host.is_through_pod
        self._host = host
        proof = Script("host/prove").given({"proven_id": machine_id, "proven_address": address})
        self.conditions = host.conditions + proof

    def argv(self, script: str) -> list[str]:
        return self._host.argv(script)

    def output(self, done: process.Finished) -> bytes:
        return self._host.output(done)
