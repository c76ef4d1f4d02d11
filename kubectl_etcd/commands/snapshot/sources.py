"""A member's snapshot as a stream."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kubectl_etcd.connect.routes import GrpcRoute
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFailure
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.core.snapshots import installation_at, snapshot_bytes
from kubectl_etcd.core.words import size
from kubectl_etcd.node import snapshots
from kubectl_etcd.node.snapshot_files import CHUNK
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.support import process

CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Stream:
    chunks: Iterator[bytes]
    cut: Callable[[], object]
    # How long it may be silent.
    patience: float


@contextlib.contextmanager
def stream_of(
    clusters: ClusterObserver, cluster: Cluster, member: Member, timeout: float
) -> Iterator[Stream]:
    route, url = clusters.connections.etcd.routes[member.id]
    if isinstance(route, GrpcRoute):
        with contextlib.closing(route.client(url, CONNECT_SECONDS)) as client:
            yield Stream(client.snapshot(), client.close, min(timeout, 60))
        return
    # etcdctl writes only to a file, and its container has no program that could send one.
    cp_node, observer = cluster.cp_node_of(member), Observer(clusters, cluster, pods=True)
    observation = observer.observe_host(cluster, cp_node)
    facts, report = observation.proved_host(cp_node), observation.report(cp_node.address)
    if not facts or not cluster.config:
        why = report.message if isinstance(report, HostFailure) else "it is another machine."
        raise Refused.by(
            "host-access",
            f"with only a kubeconfig, the snapshot passes through {cp_node.name}'s host: {why}\n"
            "Fix that, or give --pki-dir.",
        )
    if facts.free_bytes < snapshot_bytes(observation):
        free, needed = size(facts.free_bytes), size(snapshot_bytes(observation))
        message = (
            f"{cp_node.name} has {free} free, and needs {needed}.\nMake room, or give --pki-dir."
        )
        raise Refused.by("snapshot", message)
    host = observer.host(cp_node.address, facts)
    variables = snapshots.variables(installation_at(observation, cp_node), url, timeout)
    with host.streaming(snapshots.SEND, timeout, **variables) as child:

        def chunks() -> Iterator[bytes]:
            assert child.stdout is not None
            while chunk := child.stdout.read(CHUNK):
                yield chunk
            host.output(process.finish(child, CONNECT_SECONDS))

        yield Stream(chunks(), child.terminate, timeout)
