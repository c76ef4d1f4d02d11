"""One look at the cluster, or one after another."""

import time
from collections.abc import Generator

from kubectl_etcd.connect.access import Access
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.observe.cluster import ClusterObserver

# The cluster, and the way by which each member answered.
Report = tuple[Cluster, dict[int, str]]
WATCH_SECONDS = 2


def status(access: Access) -> Report:
    with Connections(access, for_change=False) as connections:
        clusters = ClusterObserver(connections, for_change=False)
        return _report(clusters)


def watch(access: Access) -> Generator[Report | Failure, None, None]:
    """Only the first look can end it: later, an outage is just what is being watched for."""
    with Connections(access, for_change=False) as connections:
        clusters = ClusterObserver(connections, for_change=False)
        yield _report(clusters)
        while True:
            time.sleep(WATCH_SECONDS)
            try:
                yield _report(clusters)
            except Failure as failure:
                yield failure


def _report(clusters: ClusterObserver) -> Report:
    cluster = clusters.observe()
    routes = clusters.connections.etcd.routes | clusters.connections.events.routes
    return cluster, {member: str(way) for member, (way, _) in routes.items()}
