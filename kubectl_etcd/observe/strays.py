"""Looks whether a host that was left unerased has started again."""

from collections.abc import Sequence

from kubectl_etcd.connect.routes import Route, SshRoute
from kubectl_etcd.core import strays
from kubectl_etcd.core.model.addresses import KUBELET_PORT, url
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Departure
from kubectl_etcd.etcd.address import Address
from kubectl_etcd.etcd.tls import certificate_at
from kubectl_etcd.kube import nodes
from kubectl_etcd.kube.api import Api, ApiDown
from kubectl_etcd.support.threads import each

SECONDS = 0.5


def find_strays(
    cluster: Cluster, routes: Sequence[Route], api: Api | None
) -> tuple[Departure, ...]:
    healthy = {cp_node.address for cp_node in cluster.cp_nodes if cp_node.is_healthy_voter}
    tunnels = [r for r in routes if isinstance(r, SshRoute) and r.vantage in healthy]

    def runs(old: Departure) -> bool:
        # Its API server has no etcd and keeps crashing, so the kubelet is the steady sign.
        if tunnels and routes[0].way == "ssh":
            certificate = tunnels[0].certificate(url(old.address, KUBELET_PORT), SECONDS)
        else:
            certificate = certificate_at(Address(old.address, KUBELET_PORT), SECONDS, "")
        if not certificate or not strays.is_kubelet_of(certificate, old):
            return False
        try:
            namesakes = nodes.named(api, [old.name]) if api and cluster.config else []
        except ApiDown:  # a report goes on, as it does if the API was down from the start
            namesakes = []
        return all(node.machine_id == old.machine_id for node in namesakes)

    olds = [old for _, old in strays.unerased(cluster)]
    return tuple(old for old, is_on in zip(olds, each(runs, olds), strict=True) if is_on)
