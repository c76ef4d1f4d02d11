"""What `set-endpoint` needs to see: every node's kubeconfigs, and the API servers' certificates."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from kubectl_etcd.commands.set_endpoint.plan import Move
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import split
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFacts, HostReport, Link
from kubectl_etcd.core.model.members import API_CERTIFICATE, Certificate
from kubectl_etcd.core.model.nodes import ENDPOINT, Node
from kubectl_etcd.hosts.host import Host, ProvenHost
from kubectl_etcd.kube import references
from kubectl_etcd.node import certificates
from kubectl_etcd.observe import endpoint
from kubectl_etcd.observe.observer import WORKERS_AT_ONCE, Observer
from kubectl_etcd.observe.reachability import try_links
from kubectl_etcd.support.threads import each


class MoveObserver:
    def __init__(self, observer: Observer, connections: Connections, target: str) -> None:
        self._observer, self._connections, self._target = observer, connections, target
        # There may be thousands of workers, and only one step changes them.
        self._workers: Mapping[str, HostReport] | None = None
        self._blocked: dict[Link, str] | None = None

    def visit_workers_again(self) -> None:
        self._observer.look_for_workers_again()
        self._workers = self._blocked = None

    def look(self, cluster: Cluster) -> Move:
        observer, target = self._observer, self._target
        observation = observer.look(cluster)
        move = Move(observation, references.reference(ENDPOINT, target))
        if not observation.is_wanted:
            return move
        if self._workers is None:
            self._workers = observer.worker_hosts(observation)
        observation = replace(observation, hosts={**observation.hosts, **self._workers})
        move, hosts = (
            replace(move, observation=observation),
            observer.proved_hosts(observation).values(),
        )
        answers = endpoint.answerers(self._connections.api, target, hosts, 2, endpoint.COMMON_NAME)

        def blocked(node: Node) -> dict[Link, str]:
            with visiting(observer, move, node) as host:
                return try_links([Link(node.name, "the API", *split(target))], {node.name: host})

        def certificate(node: Node) -> Certificate | None:
            with visiting(observer, move, node) as host:
                return certificates.read(host, observer.config.pki_dir).get(API_CERTIFICATE)

        if answers and self._blocked != {}:
            parts = each(blocked, filter(move.facts, move.stale_nodes), WORKERS_AT_ONCE)
            self._blocked = {link: why for part in parts for link, why in part.items()}
        proved = list(filter(move.facts, move.control_plane))
        found = zip(proved, each(certificate, proved), strict=True)
        is_seen = None if not answers and observation.has_untried_hosts else bool(answers)
        observation = replace(observation, blocked=self._blocked or {}, endpoint_answers=is_seen)
        return Move(observation, move.target, {node.name: own for node, own in found if own})


@contextlib.contextmanager
def visiting(observer: Observer, move: Move, node: Node) -> Iterator[Host]:
    facts = facts_of(move, node)
    with observer.visiting(move.observation.cluster, node) as reach:
        yield ProvenHost(reach(), facts.machine_id, node.address)


def facts_of(move: Move, node: Node) -> HostFacts:
    if not (facts := move.facts(node)):
        raise Failure(f"{node.name}'s host was not reached, or is another machine. Fix the access.")
    return facts
