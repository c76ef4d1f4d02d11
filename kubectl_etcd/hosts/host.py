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
        if done.code == SSH_FAILED:
            raise Unreachable(Obstacle.SILENT, f"the connection to {self.name} was lost.")
        if done.code:
            raise Failure(f"on {self.name}: {done.complaint}")
        return done.stdout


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
        self._host = host
        self._proof = self._PROOF.format(
            machine_id=shlex.quote(machine_id), address=shlex.quote(f" {address}/")
        )

    def argv(self, script: str) -> list[str]:
        return self._host.argv(self._proof + script)
