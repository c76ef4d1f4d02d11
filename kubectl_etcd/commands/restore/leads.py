"""What the operator and the API say of the cluster that is meant."""

import contextlib

from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.nodes import Node
from kubectl_etcd.core.safety.clones import Boot, Leads
from kubectl_etcd.support.threads import each


def leads_from(connections: Connections, known: Cluster) -> Leads:
    # A clone that was restored from the original's snapshot has its Nodes too, but not Ready.
    ready = [node for node in known.nodes if node.ready]
    lists = servers.lists_in(known.config, ready)
    lists = {name: flags for name, flags in lists.items() if name != servers.CONFIG} or lists
    server = host_of(connections.maybe_api.server) if connections.maybe_api else ""

    def boot(node: Node) -> Boot:
        info = {}
        with contextlib.suppress(Failure):
            info = connections.api.get(f"/api/v1/nodes/{node.name}")["status"]["nodeInfo"]
        return Boot(node.machine_id, info.get("bootID", ""))

    named = {*map(host_of, connections.access.endpoints)}
    named |= {machine.address for machine in known.inventory.etcd if machine.address}
    listed = {server, *(node.address for node in ready)}
    listed |= {host_of(url) for flags in lists.values() for url in servers.main_urls(flags)}
    boots = dict(zip((node.address for node in ready), each(boot, ready), strict=True))
    by_variable = not connections.access.are_hosts_typed
    return Leads(frozenset(named), frozenset(listed), server, boots, (), by_variable)
