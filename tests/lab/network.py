"""The lab's switch, load balancer and SSH settings. The switch has no link to the outside."""

import contextlib
import os
import signal
from pathlib import Path

from tests.lab.shell import run

DESK_ADDRESS = "10.77.0.1"
ENDPOINT = f"{DESK_ADDRESS}:6443"
HOST_NAMES = [f"cp{number}" for number in range(1, 10)]


def address_of(host: str) -> str:
    return f"10.77.0.1{host.removeprefix('cp')}"


class Switch:
    """A network namespace. The operator's desk and the load balancer live in it too."""

    def __init__(self, lab: str, state: Path) -> None:
        self.namespace = f"{lab}-switch"
        self.state = state

    def ip(self, *argv: str, check: bool = True) -> None:
        run("ip", "-n", self.namespace, *argv, check=check)

    def start(self) -> None:
        run("ip", "netns", "add", self.namespace)
        self.ip("link", "set", "lo", "up")
        # A bridge otherwise takes the address of a port, and changes it when that host goes.
        self.ip("link", "add", "br0", "address", "02:77:00:00:00:01", "type", "bridge")
        self.ip("addr", "add", f"{DESK_ADDRESS}/24", "dev", "br0")
        self.ip("link", "set", "br0", "up")
        self._write_ssh_settings()
        self._start_balancer()

    def stop(self) -> None:
        for pid in run("ip", "netns", "pids", self.namespace, check=False).stdout.split():
            kill(int(pid))
        run("ip", "netns", "del", self.namespace, check=False)

    def plug(self, port: str, namespace: str, address: str) -> None:
        mac = f"02:77:00:00:00:{int(address.split('.')[-1]):02x}"
        run("ip", "netns", "add", namespace)
        peer = ("peer", "name", "eth0", "netns", namespace, "address", mac)
        self.ip("link", "add", port, "type", "veth", *peer)
        self.ip("link", "set", port, "master", "br0", "up")
        setup = (
            f"link set lo up\naddr add {address}/24 dev eth0\nlink set eth0 up\n"
            f"route add default via {DESK_ADDRESS}\n"
        )
        run("ip", "-n", namespace, "-batch", "-", stdin=setup)
        run("ip", "netns", "exec", namespace, "sysctl", "-qw", "net.ipv4.ip_forward=1")

    def set_backend(self, host: str, *, enabled: bool) -> None:
        run("sh", "-c", self.backend_command(host, "enable" if enabled else "disable"))

    def backend_command(self, host: str, verb: str) -> str:
        return f"echo {verb} server api/{host} | socat - {self.state / 'haproxy.sock'}"

    def throttle(self, port: str, rate: str) -> None:
        """What the switch sends to this host."""
        shape = ("tbf", "rate", rate, "burst", "64kb", "latency", "100ms")
        run("tc", "-n", self.namespace, "qdisc", "replace", "dev", port, "root", *shape)

    def _write_ssh_settings(self) -> None:
        for key in ("id", "host_key"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.state / key)
        (self.state / "known_hosts").write_text("* " + (self.state / "host_key.pub").read_text())
        aliases = "".join(f"Host {name}\n  HostName {address_of(name)}\n" for name in HOST_NAMES)
        (self.state / "ssh_config").write_text(
            f"{aliases}Host *\n  User ops\n  IdentityFile {self.state / 'id'}\n"
            f"  UserKnownHostsFile {self.state / 'known_hosts'}\n"
        )

    def _start_balancer(self) -> None:
        check = "check check-ssl verify none inter 2s fall 3 rise 2"
        lines = [
            "global",
            f"stats socket {self.state / 'haproxy.sock'} level admin",
            "defaults",
            "mode tcp",
            "timeout connect 1s",
            "timeout client 1h",
            "timeout server 1h",
            "retries 3",
            "option redispatch 1",
            "listen api",
            f"bind {ENDPOINT}",
            "option httpchk GET /readyz",
            *(f"server {name} {address_of(name)}:6443 {check}" for name in HOST_NAMES),
        ]
        config = self.state / "haproxy.cfg"
        config.write_text("\n".join(lines) + "\n")
        run("ip", "netns", "exec", self.namespace, "haproxy", "-D", "-f", config)


def kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
