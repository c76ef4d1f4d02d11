"""What every change does first."""

import contextlib
from collections.abc import Iterator

from kubectl_etcd.connect.access import Access
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.engine import lock
from kubectl_etcd.engine.history import History
from kubectl_etcd.engine.loop import Engine
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.observe.cluster import ClusterObserver


@contextlib.contextmanager
def engine_for(connections: Connections, options: Options, reporter: Reporter) -> Iterator[Engine]:
    api = connections.maybe_api
    name = f'cluster "{api.kubeconfig.cluster}" ({api.server})' if api else "this cluster"
    with History(api) as history:
        yield Engine(options, reporter, history, name)


@contextlib.contextmanager
def started(
    access: Access, options: Options, reporter: Reporter
) -> Iterator[tuple[Engine, ClusterObserver, Cluster]]:
    """With a first look, which a killed run's lock has been given the time to leave."""
    with Connections(access, for_change=True) as connections:
        clusters = ClusterObserver(connections, for_change=True)
        cluster = clusters.observe()
        if cluster.lock_holder:
            lock.outlast_dead_holder(connections.etcd, clusters.stored.lock, reporter)
            cluster = clusters.observe()
        with engine_for(connections, options, reporter) as engine:
            yield engine, clusters, cluster
