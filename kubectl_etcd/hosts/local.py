"""The machine that the plugin runs on."""

import os
import socket

from kubectl_etcd.core.model.addresses import canonical, is_ip, is_loopback
from kubectl_etcd.hosts.host import Host


class LocalHost(Host):
    is_this_machine = True

    def __init__(self) -> None:
        self.name = socket.gethostname()

    def argv(self, script: str) -> list[str]:
        return [*(["sudo", "-n"] if os.geteuid() else []), "sh", "-c", script]


def is_own_address(address: str) -> bool:
    if not is_ip(address) or is_loopback(address):
        return False
    # Connecting a datagram socket sends nothing. Binding would not do: a host with a floating
    # address is often set to bind any address at all.
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((address, 9))
            return canonical(probe.getsockname()[0]) == address
    except OSError:
        return False
