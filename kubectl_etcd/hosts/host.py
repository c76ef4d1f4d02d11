"""A machine on which shell scripts run as root."""

import contextlib
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from subprocess import DEVNULL, Popen

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import Obstacle
from kubectl_etcd.support import process

# sudo's own PATH may leave out where kubeadm is. A login takes proxies from /etc/environment, and
# scripts ask only the cluster's own addresses, which NO_PROXY often leaves out.
PRELUDE = """set -eu
export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"
unset HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
fail() { echo "$*" >&2; exit 1; }
fail_on_signals() { trap 'trap "" PIPE; fail "a signal ended the script"' HUP PIPE TERM; }
addresses() { ip -o addr show | awk '{sub("/.*", "", $4); print $4}'; }
"""
# What comes before these marks is not the script's: a login shell's banner, or sudo's warnings.
OUTPUT_MARK, _ERROR_MARK = b"kubectl-etcd output\n", "kubectl-etcd errors\n"
_MARKS = f"echo {_ERROR_MARK.strip()} >&2; echo {OUTPUT_MARK.decode()}"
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

    def command(self, script: str, **variables: str) -> list[str]:
        """Values reach the script as quoted variables only. Secrets belong on standard input."""
        return self.argv(_MARKS + with_variables(script, variables, self.conditions))

    def run(self, script: str, seconds: float = 30, stdin: bytes = b"", **variables: str) -> bytes:
        try:
            done = process.run(self.command(script, **variables), seconds, stdin)
        except process.TimedOut:
            raise self._silent(seconds) from None
        return self.output(done)

    @contextlib.contextmanager
    def streaming(self, script: str, seconds: float, **variables: str) -> Iterator[Popen[bytes]]:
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
    source: Host, send: str, target: Host, take: str, seconds: float, **variables: str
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


def with_variables(script: str, variables: dict[str, str], conditions: str = "") -> str:
    assignments = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    return PRELUDE + conditions + assignments + script


class ProvenHost(Host):
    """Proves the machine again inside every command, so no reconnection can land elsewhere."""

    _PROOF = """
[ "$(cat /etc/machine-id)" = {machine_id} ] && addresses | grep -qxF -e {address} ||
  fail "it is no longer the machine that was examined"
"""

    def __init__(self, host: Host, machine_id: str, address: str) -> None:
        self.name, self.is_this_machine = host.name, host.is_this_machine
        self.is_through_pod = host.is_through_pod
        self._host = host
        self.conditions = host.conditions + self._PROOF.format(
            machine_id=shlex.quote(machine_id), address=shlex.quote(address)
        )

    def argv(self, script: str) -> list[str]:
        return self._host.argv(script)

    def output(self, done: process.Finished) -> bytes:
        return self._host.output(done)
