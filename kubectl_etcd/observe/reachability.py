"""Tries TCP connections from hosts."""

import contextlib
from collections.abc import Mapping, Sequence

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.hosts import Link
from kubectl_etcd.hosts import ports
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.support.threads import each


def try_links(links: Sequence[Link], hosts: Mapping[str, Host]) -> dict[Link, str]:
    """Why each fails that does. A host that cannot try is for other guards to object to."""

    def from_host(source: str) -> dict[Link, str]:
        own = {(link.address, link.port): link for link in links if link.source == source}
        with contextlib.suppress(Failure):
            return {own[at]: why for at, why in ports.failures(hosts[source], list(own)).items()}
        return {}

    found = each(from_host, dict.fromkeys(link.source for link in links))
    return {link: part[link] for link in links for part in found if link in part}
