"""Looks at the separate etcd cluster in which API servers may keep Events."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubectl_etcd.connect.etcd import Reply
from kubectl_etcd.connect.routes import Route
from kubectl_etcd.core.external.servers import events_urls, lists_in
from kubectl_etcd.core.model.addresses import client_url
from kubectl_etcd.core.model.members import Etcd
from kubectl_etcd.core.model.nodes import KubeadmConfig, Node
from kubectl_etcd.core.safety.health import assemble
from kubectl_etcd.core.words import listed
from kubectl_etcd.observe.probing import Round


@dataclass(frozen=True)
class Events:
    etcd: Etcd | None = None
    replies: Sequence[Reply] = ()
    error: str = ""


def look(
    config: KubeadmConfig | None, nodes: Sequence[Node], routes: Sequence[Route], patience: float
) -> Events:
    lists = lists_in(config, nodes).values() if config and config.external else ()
    urls = list(dict.fromkeys(client_url(url) for flags in lists for url in events_urls(flags)))
    if not urls or not routes:
        return Events()
    replies = Round(routes, patience).run(urls)
    etcd = assemble([reply.probe for reply in replies])
    return Events(etcd, replies, "" if etcd else f"none of it answers at {listed(urls, 'or')}")
