"""A machine behind the system's ssh, with one shared connection."""

import re
import shlex
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import with_port
from kubectl_etcd.core.model.hosts import Obstacle
from kubectl_etcd.core.words import listed
from kubectl_etcd.hosts.host import SSH_FAILED, Host, Unreachable
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support import process
from kubectl_etcd.support.threads import spawn

CONNECT_SECONDS = 5
LOGIN_SECONDS = 20
# These come first, and so win over the operator's configuration.
FIXED_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "ForwardAgent=no",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ControlPersist=no",
    f"ConnectTimeout={CONNECT_SECONDS}",
    "ServerAliveInterval=3",
    "ServerAliveCountMax=3",
)


class SshHost(Host):
    def __init__(self, name: str, destination: str, options: Sequence[str], folder: Path) -> None:
        self.name, self._destination = name, destination
        self._folder = folder
        fixed = (word for option in FIXED_OPTIONS for word in ("-o", option))
        self._ssh = ["ssh", *fixed, *options, "-S", str(folder / "ssh")]
        self._guard = threading.RLock()
        self._master: subprocess.Popen[bytes] | None = None
        self._sudo: list[str] = []
        self._tunnels: dict[tuple[str, int], str] = {}
        self._opened = 0

    def argv(self, script: str) -> list[str]:
        self.connect()
        # With exec, the login shell cannot print anything afterwards.
        return self._session(shlex.join(["exec", *self._sudo, "sh", "-c", script]))

    def _session(self, command: str) -> list[str]:
        own = ("-o", "ControlMaster=no", "-o", "ClearAllForwardings=yes")
        return [*self._ssh, *own, "--", self._destination, command]

    def connect(self, only_if_it_has: Sequence[str] = ()) -> None:
        """A host that has none of these paths is left before sudo is tried."""
        with self._guard:
            if self._master and self._master.poll() is None:
                return
            self.close()
            try:
                self._sudo = ["sudo", "-n"] if self._log_in() else []
                test = " || ".join(shlex.join(["test", "-e", path]) for path in only_if_it_has)
                if only_if_it_has and process.run(self._session(test), LOGIN_SECONDS).code:
                    raise Unreachable(
                        Obstacle.DENIED, f"{self.name} has no {listed(only_if_it_has, 'or')}."
                    )
                if self._sudo:
                    self._check_sudo()
            except BaseException:
                self.close()
                raise

    def _log_in(self) -> int:
        (self._folder / "ssh").unlink(missing_ok=True)
        own = ("-M", "-o", "ClearAllForwardings=yes", "-o", "LogLevel=INFO")
        # On one line, which any login shell can take.
        greeting = shlex.join(["sh", "-c", Script("host/ssh-greeting").text.strip()])
        with open(self._folder / "log", "wb") as log:
            try:
                self._master = master = subprocess.Popen(
                    [*self._ssh, *own, "--", self._destination, greeting],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C must leave it up, to release the lock
                )
            except OSError as error:
                raise Unreachable(Obstacle.DENIED, f"cannot run ssh: {error.strerror}.") from None

        said: list[bytes] = []

        def read_uid() -> int | None:
            for line in master.stdout or ():
                if found := re.search(rb"kubectl-etcd uid (\d+)", line):
                    return int(found[1])
                said.append(line)
            master.wait()
            return None

        try:
            uid = spawn(read_uid).result(LOGIN_SECONDS)
        except TimeoutError:
            raise Unreachable(Obstacle.SILENT, f"ssh {self.name}: the login hangs.") from None
        if uid is None and master.returncode >= 0 and master.returncode != SSH_FAILED:
            raise self._runs_nothing(b"".join(said).decode(errors="replace") or self._log())
        if uid is None:
            raise self._explain(self._log())
        return uid

    def _runs_nothing(self, said: str) -> Unreachable:
        cause = process.last_lines(said, 1).rstrip(".") or "it says nothing, as /bin/false does"
        return Unreachable(
            Obstacle.DENIED,
            f"the SSH login to {self.name} works, but the account's shell runs no command "
            f"({cause}). Give the account a shell, or choose another with --ssh-user.",
        )

    def _check_sudo(self) -> None:
        done = process.run(self._session("sudo -n sh -c true"), LOGIN_SECONDS)
        if done.code:
            raise Unreachable(
                Obstacle.DENIED,
                f"sudo fails on {self.name} ({process.last_lines(done.complaint, 1)}). "
                "Allow it without a password, or log in as root.",
            )

    def _log(self) -> str:
        return (self._folder / "log").read_text(errors="replace")

    @property
    def _or_bastion(self) -> str:
        return ", or of its bastion," * any("ProxyCommand" in word for word in self._ssh)

    def _explain(self, log: str) -> Unreachable:
        said = process.last_lines(log, 1).rstrip(".")
        if "Host key verification failed" in log:
            login = shlex.join(("ssh", self._destination))
            state = "has changed" if "HAS CHANGED" in log else "is not known"
            message = (
                f"the SSH host key of {self.name}{self._or_bastion} {state}. Check it, and add "
                f"it to known_hosts, for example by running `{login}` once."
            )
            return Unreachable(Obstacle.DENIED, message)
        if re.search(r"Permission denied|Too many authentication", log):
            message = f"the SSH login fails ({said}). Check --ssh-user, --ssh-config and your keys."
            return Unreachable(Obstacle.DENIED, message)
        if "UNKNOWN port 65535" in said:  # as ssh calls what is behind a proxy
            said = f"{self.name} does not answer through its bastion, or the bastion does not"
        return Unreachable(Obstacle.SILENT, f"{said or f'ssh {self.name} fails'}.")

    def tunnel(self, host: str, port: int) -> str:
        """A Unix socket that leads to this address, as seen from there."""
        with self._guard:
            self.connect()
            if (host, port) not in self._tunnels:
                self._opened += 1
                path = str(self._folder / str(self._opened))
                # No configuration here, or its own forwardings would be opened too.
                control = [
                    "ssh",
                    "-F",
                    "/dev/null",
                    "-S",
                    str(self._folder / "ssh"),
                    "-O",
                    "forward",
                ]
                forward = ["-L", f"{path}:{with_port(host, port)}", "--", self._destination]
                done = process.run([*control, *forward], CONNECT_SECONDS)
                if done.code:
                    raise Failure(f"no tunnel through {self.name}: {done.complaint}")
                self._tunnels[host, port] = path
            return self._tunnels[host, port]

    def tunnel_failure(self) -> str | None:
        """Whether silence in a tunnel is the tunnel's own."""
        if not self._master or self._master.poll() is not None:
            return f"the connection to {self.name} was lost"
        if "administratively prohibited" in self._log():
            return f"sshd on {self.name} forbids forwarding (AllowTcpForwarding)"
        return None

    def close(self) -> None:
        self._tunnels.clear()
        master, self._master = self._master, None
        if master:
            master.terminate()
            if master.stdin:
                master.stdin.close()
