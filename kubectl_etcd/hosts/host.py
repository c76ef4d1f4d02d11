"""A machine on which shell scripts run as root."""

import shlex
from abc import ABC, abstractmethod

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import Obstacle
from kubectl_etcd.support import process

# sudo's own PATH may leave out where kubeadm is.
PRELUDE = """set -eu
export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"
fail() { echo "$*" >&2; exit 1; }
fail_on_signals() { trap 'trap "" PIPE; fail "a signal ended the script"' HUP PIPE TERM; }
addresses() { ip -o addr show | awk '{sub("/.*", "", $4); print $4}'; }
"""
SSH_FAILED = 255


class Unreachable(Failure):
    def __init__(self, obstacle: Obstacle, message: str) -> None:
        super().__init__(message)
        self.obstacle = obstacle


class Host(ABC):
    name: str
    is_this_machine = False
    is_through_pod = False

    @abstractmethod
    def argv(self, script: str) -> list[str]:
        """A local command that runs the script there as root."""

    def command(self, script: str, **variables: str) -> list[str]:
        """Values reach the script as quoted variables only. Secrets belong on standard input."""
        return self.argv(with_variables(script, variables))

    def run(self, script: str, seconds: float = 30, stdin: bytes = b"", **variables: str) -> bytes:
        try:
            done = process.run(self.command(script, **variables), seconds, stdin)
        except process.TimedOut:
            message = f"{self.name} did not answer within {seconds:g} s."
            raise Unreachable(Obstacle.SILENT, message) from None
        return self.output(done)

    def output(self, done: process.Finished) -> bytes:
        """What a command made by `argv` printed. Raises unless it ran to a good end."""
        if done.code == SSH_FAILED:
            raise self.lost()
        if done.code:
            raise Failure(f"on {self.name}: {done.complaint}")
        return done.stdout

    def lost(self, cause: str = "") -> Unreachable:
        message = f"the connection to {self.name} was lost{f' ({cause})' if cause else ''}."
        return Unreachable(Obstacle.SILENT, message)


def copy(
    source: Host, send: str, target: Host, take: str, seconds: float, **variables: str
) -> None:
    """Pipes one host's script into another's."""
    commands = source.command(send, **variables), target.command(take, **variables)
    sent, taken = process.pipe(*commands, seconds)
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


def with_variables(script: str, variables: dict[str, str]) -> str:
    assignments = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    return PRELUDE + assignments + script


class ProvenHost(Host):
    """Proves the machine again inside every command, so no reconnection can land elsewhere."""

    _PROOF = """
[ "$(cat /etc/machine-id)" = {machine_id} ] && (PATH="$PATH:/usr/sbin:/sbin"; ip -o addr show) |
  grep -qF -e {address} || {{ echo "it is no longer the machine that was examined" >&2; exit 1; }}
"""

    def __init__(self, host: Host, machine_id: str, address: str) -> None:
        self.name, self.is_this_machine = host.name, host.is_this_machine
        self.is_through_pod = host.is_through_pod
        self._host = host
        self._proof = self._PROOF.format(
            machine_id=shlex.quote(machine_id), address=shlex.quote(f" {address}/")
        )

    def argv(self, script: str) -> list[str]:
        return self._host.argv(self._proof + script)

    def output(self, done: process.Finished) -> bytes:
        return self._host.output(done)
