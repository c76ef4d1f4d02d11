"""Finds the way to each machine, and keeps it."""

import re
import shutil
import socket
import tempfile
import threading
from pathlib import Path

from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.model.addresses import canonical, is_ip
from kubectl_etcd.core.model.hosts import Obstacle
from kubectl_etcd.core.model.inventory import Inventory
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.hosts.local import LocalHost, is_own_address
from kubectl_etcd.hosts.logins import options_for, usual_login
from kubectl_etcd.hosts.ssh import SshHost
from kubectl_etcd.support import process

# Nothing that ssh could take for an option, or hand to a ProxyCommand's shell as code.
_DESTINATION = re.compile(r"(ssh://)?(\w[\w.@+-]*@)?[\w\[:][\w.:\[\]-]*", re.ASCII)
MOST_ALIASES = 16


def is_destination(host: str) -> bool:
    return bool(_DESTINATION.fullmatch(host))


def check_destination(host: str) -> None:
    if not is_destination(host):
        raise BadInput(f"{host!r} is not a host. Give an SSH alias, an address or user@host.")


class Connector:
    def __init__(self, ssh_config: Path | None, ssh_user: str | None, inventory: Inventory) -> None:
        self._inventory = inventory
        self._config = ssh_config
        self._options = ["-F", str(ssh_config)] if ssh_config else []
        self._user = ssh_user
        self._folder: Path | None = None
        self._guard = threading.Lock()
        self._connections: dict[str, SshHost] = {}
        self._by_address: dict[str, Host] = {}
        self._settings: dict[str, dict[str, str]] = {}
        if ssh_config:
            done = process.run(["ssh", *self._options, "-G", "localhost"], 10)
            if done.code:
                raise BadInput(f"--ssh-config cannot be used: {done.complaint}")

    def named(self, destination: str) -> Host:
        """The host that the operator named."""
        check_destination(destination)
        settings = self._resolve(destination)
        target = canonical(settings.get("hostname", ""))
        is_direct = settings.get("port") == "22" and not {"proxyjump", "proxycommand"} & {*settings}
        if is_direct and (is_own_address(target) or target == socket.gethostname().lower()):
            return LocalHost()
        host = self.ssh(destination)
        host.connect()
        return host

    def of_node(self, name: str, address: str) -> Host:
        """A machine that the cluster knows. Whoever changes it must still prove it."""
        if address not in self._by_address:
            self._by_address[address] = self._find(name, address)
        return self._by_address[address]

    def remember(self, address: str, host: Host) -> None:
        self._by_address[address] = host

    def hang_up(self, address: str) -> None:
        """Each connection is a process, and workers may be thousands. It comes back when used."""
        if isinstance(host := self._by_address.get(address), SshHost):
            host.close()

    def _find(self, name: str, address: str) -> Host:
        if is_own_address(address):
            return LocalHost()
        if machine := self._inventory.find(name, address):
            return self.named(machine.name)
        names = [n for n in dict.fromkeys((name, name.partition(".")[0])) if not is_ip(name)]
        names = [n for n in names if _DESTINATION.fullmatch(n)]
        aliases = [n for n in names if self._resolve(n).get("hostname", n) != n]
        aliases += [a for a in self.aliases() if canonical(self.address_of(a)) == address]
        failures = []
        for destination in aliases[:1] or [address, *names[:1]]:
            try:
                return self.named(destination)
            except Unreachable as failure:
                failures.append(failure)
        raise max(failures, key=lambda failure: failure.obstacle is Obstacle.DENIED)

    def ssh(self, destination: str) -> SshHost:
        with self._guard:
            if destination not in self._connections:
                # Not TMPDIR: a socket's path is limited to about 100 bytes.
                self._folder = self._folder or Path(tempfile.mkdtemp("", "kubectl-etcd-", "/tmp"))
                folder = self._folder / str(len(self._connections))
                folder.mkdir()
                self._connections[destination] = SshHost(
                    destination, *self._way(destination), folder
                )
            return self._connections[destination]

    def _way(self, name: str) -> tuple[str, list[str]]:
        """The destination and the options. Of two that conflict, ssh takes the first."""
        inventory, (user, _, host) = self._inventory, name.removeprefix("ssh://").rpartition("@")
        chosen = user or self._user
        own = [*self._options, *(["-l", chosen] if chosen else [])]
        if not inventory.machines:
            return name, own
        machine = inventory.named(host) or inventory.at(canonical(host))
        bastion = inventory.bastion if inventory.bastion != machine else None
        for used in filter(None, (machine, bastion)):
            if used.flaw or not is_destination(used.login.destination):
                flaw = used.flaw or f"{used.login.destination!r} is not a host"
                message = f"the inventory's SSH settings for {used.name} cannot be used: {flaw}."
                raise Unreachable(Obstacle.DENIED, message)
        login = machine.login if machine else usual_login(inventory, name)
        return login.destination, own + options_for(
            login, bastion.login if bastion else None, self._options
        )

    def aliases(self) -> list[str]:
        """The inventory's hosts; else --ssh-config's, if they are few enough for one cluster."""
        if machines := (*self._inventory.etcd, *self._inventory.control_planes):
            return list(dict.fromkeys(m.name for m in machines if is_destination(m.name)))
        if not self._config:
            return []
        lines = re.findall(
            r"(?im)^\s*host[\s=]+([^#\n]*)", self._config.read_text(errors="replace")
        )
        firsts = (next(filter(_DESTINATION.fullmatch, line.split()), "") for line in lines)
        found = list(dict.fromkeys(filter(None, firsts)))
        return found if len(found) <= MOST_ALIASES else []

    def address_of(self, destination: str) -> str:
        return self._resolve(destination).get("hostname", destination)

    def _resolve(self, destination: str) -> dict[str, str]:
        if destination not in self._settings:
            real, options = self._way(destination)
            try:
                text = process.run(["ssh", *options, "-G", "--", real], 10).text
            except Failure as error:
                raise Unreachable(Obstacle.DENIED, f"{error}.") from error
            pairs = (line.partition(" ") for line in text.splitlines())
            self._settings[destination] = {key: value for key, _, value in pairs}
        return self._settings[destination]

    def close(self) -> None:
        for host in list(self._connections.values()):
            host.close()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
