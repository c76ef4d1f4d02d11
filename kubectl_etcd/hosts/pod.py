"""A machine behind `kubectl exec` into a privileged pod on it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kubectl_etcd.hosts.host import Host, without_banner
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support.process import Finished

_RECEIPT = re.compile(r"\nkubectl-etcd exit (\d+)\n")


class PodHost(Host):
    is_through_pod = True

    def __init__(self, name: str, entrance: Sequence[str]) -> None:
        """`entrance` is a local command that runs its further words in the host's namespaces."""
        self.name = name
        self._entrance = entrance

    def argv(self, script: str) -> list[str]:
        return [*self._entrance, "/bin/sh", "-c", Script("host/pod-receipt").text, script]

    def output(self, done: Finished) -> bytes:
        if not (receipt := _RECEIPT.search(done.stderr)):
            raise self.lost(without_banner(done).complaint)
        own = replace(done, code=int(receipt[1]), stderr=done.stderr[: receipt.start()])
        return super().output(own)
