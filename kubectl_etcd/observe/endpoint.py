"""Which API servers answer at an address, asked from here or else from a host."""

import contextlib
from collections.abc import Iterable

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import API_PORT, is_loopback, split, url
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node import kubeconfigs
from kubectl_etcd.support.threads import each

# Every certificate that kubeadm gives an API server has this name.
COMMON_NAME = "kubernetes"
SECONDS = 2


def answerers(
    api: Api, server: str, hosts: Iterable[Host], times: int, name: str | None = None
) -> frozenset[str]:
    """Their advertised addresses. Each must have this cluster's certificate for `name`."""
    host, port = split(server, API_PORT)
    address, name = url(host, port), name or host
    bodies = []
    if not is_loopback(host):  # that would be a proxy on each node, and none of this machine's
        client = api.expecting(name)
        replies = each(lambda _: client.try_once("/api", SECONDS, address), range(times))
        bodies = [reply[1] for reply in replies if reply]
    found = set(map(kubeconfigs.answerer, bodies)) - {None}
    for other in hosts:
        if found:
            break
        with contextlib.suppress(Failure):
            found = {
                *map(kubeconfigs.answerer, kubeconfigs.answers_at(other, address, name, times))
            }
            found -= {None}
    return frozenset(filter(None, found))
