"""Looks at the hosts and workloads that a change concerns, and keeps each connection."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

from kubectl_etcd.connect.host_routes import HostRoutes
from kubectl_etcd.core import inheritance
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import NO_ACCESS, HostFacts, HostFailure, HostReport, Obstacle
from kubectl_etcd.core.model.intent import Departure, Replacement
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.nodes import KubeadmConfig, Node
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.hosts.host import Host, ProvenHost, Unreachable
from kubectl_etcd.kube import drain, nodes
from kubectl_etcd.node import installations
from kubectl_etcd.node.examine import examine
from kubectl_etcd.observe import endpoint
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.support.threads import each, spawn

CHANCES = 2
WORKERS_AT_ONCE = 16
FRESH_SECONDS = 1


@dataclass(frozen=True)
class _Question:
    host: Host
    config: KubeadmConfig
    paths: tuple[str, ...]
    peer: str
    asks_version: bool
    data_dirs: tuple[str, ...]

    def ask(self) -> HostFacts:
        return examine(
            self.host,
            self.config,
            self.paths,
            self.peer,
            ask_version=self.asks_version,
            data_dirs=self.data_dirs,
        )


class Observer:
    def __init__(
        self,
        clusters: ClusterObserver,
        first: Cluster,
        *,
        pods: bool = False,
        dry_run: bool = False,
    ) -> None:
        self._clusters, self._connections = clusters, clusters.connections
        self._routes = HostRoutes(clusters.connections, pods=pods, dry_run=dry_run)
        # What the last `look` showed, which is what plans are made from.
        self.seen = Observation(first)
        # From the cluster to all that the running change needs to know.
        self.focus: Callable[[Cluster], Observation] = self.observe_hosts
        # Beyond those of kubeadm-config: files to hash, and folders that may hold a member's data.
        self.paths: set[str] = set()
        self.data_dirs: set[str] = set()
        self._hosts: dict[str, Host] = {}
        # Waiting for a dead host once is enough. One that has answered gets more chances.
        self._chances: dict[str, int] = {}
        self._silent: dict[str, HostReport] = {}
        self._workers: tuple[Node, ...] | None = None
        self._versions: dict[str, str | None] = {}
        # What each host that answered last time was asked, and the answers now on their way.
        self._asked: dict[str, _Question] = {}
        self._early: list[tuple[_Question, Future[HostFacts]]] = []

    @property
    def cluster(self) -> Cluster:
        return self.seen.cluster

    @property
    def config(self) -> KubeadmConfig:
        assert self.cluster.config is not None
        return self.cluster.config

    def cluster_now(self) -> Cluster:
        """For a step that waits. `seen` stays as it was judged."""
        return self._clusters.observe()

    def look(self, cluster: Cluster | None = None) -> Observation:
        self.seen = self.focus(cluster) if cluster else self._look_at_both()
        return self.seen

    def answerers(self, times: int) -> frozenset[str]:
        """The API servers that this many requests reach through the endpoint."""
        hosts = self.proved_hosts(self.seen).values()
        return endpoint.answerers(self._connections.api, self.config.endpoint, hosts, times)

    def _look_at_both(self) -> Observation:
        """Asks the hosts while the cluster is observed, since the questions seldom change."""
        began, asked, self._asked = time.monotonic(), self._asked, {}
        early = [(q, spawn(q.ask)) for q in asked.values() if not q.host.is_through_pod]
        cluster = self.cluster_now()
        self._early = early if time.monotonic() < began + FRESH_SECONDS else []
        try:
            return self.focus(cluster)
        finally:
            self._early = []

    def observe_hosts(
        self,
        cluster: Cluster,
        departures: Iterable[Departure] = (),
        newcomers: Iterable[str] = (),
        to_drain: Collection[str] = (),
    ) -> Observation:
        if not Observation(cluster).is_wanted:
            return Observation(cluster)
        api = self._connections.api
        workloads = {name: spawn(partial(drain.workloads_on, api, name)) for name in to_drain}
        budgets = spawn(lambda: drain.budgets(api) if to_drain else ())
        observation = Observation(self._with_workers(cluster))
        if self._routes.exist:
            observation = self._with_hosts(observation, departures, newcomers)
        found = {name: future.result() for name, future in workloads.items()}
        return replace(observation, workloads=found, budgets=budgets.result())

    def _with_workers(self, cluster: Cluster) -> Cluster:
        """A worker may hold a name or an address that the change needs. They are listed once."""
        if self._workers is None:
            self._workers = tuple(
                n for n in nodes.everything(self._connections.api) if not n.is_control_plane
            )
        names = {node.name for node in cluster.nodes}
        others = tuple(node for node in self._workers if node.name not in names)
        return replace(cluster, nodes=cluster.nodes + others)

    def look_for_workers_again(self) -> None:
        self._workers = None

    def forget_node(self, node: Node) -> None:
        """One without the label, as from a join that failed, is among the listed workers."""
        if self._workers:
            self._workers = tuple(other for other in self._workers if other.uid != node.uid)

    def _with_hosts(
        self, observation: Observation, departures: Iterable[Departure], newcomers: Iterable[str]
    ) -> Observation:
        cluster, routes = observation.cluster, self._routes
        places = {cp_node.address: cp_node.name for cp_node in cluster.cp_nodes}
        places |= {old.address: old.name for old in departures}
        for cp_node in cluster.cp_nodes:
            if cp_node.serves_api or (cp_node.member and cp_node.member.answers):
                self._silent.pop(cp_node.address, None)
        hosts = {
            address: spawn(
                partial(
                    self._visit,
                    observation,
                    address,
                    partial(routes.of_node, cluster, name, address),
                )
            )
            for address, name in places.items()
            if address not in self._silent
        }
        guests = {
            host: spawn(
                partial(self._visit, observation, f"new {host}", partial(routes.of_newcomer, host))
            )
            for host in newcomers
        }
        reports = {address: future.result() for address, future in hosts.items()}
        for address, report in reports.items():
            if isinstance(report, HostFacts):
                self._chances[address] = CHANCES
            elif report.obstacle is Obstacle.SILENT:
                self._chances[address] = self._chances.get(address, 0) - 1
                if self._chances[address] < 0:
                    self._silent[address] = report
        examined = {host: future.result() for host, future in guests.items()}
        return replace(observation, hosts=reports | self._silent, newcomers=examined)

    def observe_host(self, cluster: Cluster, cp_node: ControlPlaneNode) -> Observation:
        observation = Observation(cluster)
        if not observation.is_wanted or not self._routes.exist:
            return observation
        reach = partial(self._routes.of_node, cluster, cp_node.name, cp_node.address)
        return replace(
            observation, hosts={cp_node.address: self._visit(observation, cp_node.address, reach)}
        )

    def worker_hosts(self, observation: Observation) -> dict[str, HostReport]:
        def visit(node: Node) -> HostReport:
            if not self._routes.exist:
                return NO_ACCESS
            with self.visiting(observation.cluster, node) as reach:
                return self._visit(observation, node.address, reach)

        workers = [node for node in observation.cluster.nodes if not node.is_control_plane]
        reports = zip(workers, each(visit, workers, WORKERS_AT_ONCE), strict=True)
        return {node.address: report for node, report in reports}

    @contextlib.contextmanager
    def visiting(self, cluster: Cluster, node: Node) -> Iterator[Callable[[], Host]]:
        """No connection to a worker is kept, since there may be thousands."""
        try:
            yield partial(self._routes.of_node, cluster, node.name, node.address)
        finally:
            if self._connections.ssh and not node.is_control_plane:
                self._connections.ssh.hang_up(node.address)

    def write_off(self, address: str, report: HostReport) -> None:
        """For a host that can no longer be reached, since a reset has ended its pod."""
        self._silent[address] = report

    def _visit(self, observation: Observation, key: str, reach: Callable[[], Host]) -> HostReport:
        cluster = observation.cluster
        config = cluster.config
        assert config is not None
        paths = {
            *inheritance.shared_pki(config),
            *inheritance.flag_files(config),
            *inheritance.volume_folders(config),
            *inheritance.encryption_files(observation),
            inheritance.SUPER_ADMIN_CONF,
            *self.paths,
        }
        voters = [cp_node.address for cp_node in cluster.cp_nodes if cp_node.is_healthy_voter]
        peer = next((address for address in voters if address != key), voters[0])
        try:
            self._hosts[key] = host = reach()
            version = self._versions.get(key)
            question = _Question(
                host, config, tuple(sorted(paths)), peer, not version, tuple(sorted(self.data_dirs))
            )
            early = next((answer for q, answer in self._early if q == question), None)
            facts = early.result() if early else question.ask()
            if config.external:
                facts = installations.added_to(facts, host)
                for machine in (m for m in cluster.inventory.machines if m.ip in facts.addresses):
                    facts = facts.reached_at(machine.access_ip or "", machine.ip or "")
        except Unreachable as error:
            return HostFailure(error.obstacle, str(error))
        except Failure as error:
            return HostFailure(Obstacle.DENIED, str(error))
        self._versions[key] = version = version or facts.kubeadm_version
        self._asked[key] = replace(question, asks_version=not version)
        return replace(facts, kubeadm_version=version)

    def host(self, address: str, facts: HostFacts) -> Host:
        """A host of the last observation, tied to the machine that was examined then."""
        return ProvenHost(self._hosts[address], facts.machine_id, facts.held(address))

    def proved_hosts(self, observation: Observation) -> dict[str, Host]:
        """Those of healthy voters and API servers that were reached and proved, by address."""
        cp_nodes = (
            cp_node
            for cp_node in observation.cluster.cp_nodes
            if cp_node.is_healthy_voter or cp_node.serves_api
        )
        proved = ((cp_node.address, observation.proved_host(cp_node)) for cp_node in cp_nodes)
        return {address: self.host(address, facts) for address, facts in proved if facts}

    def newcomer(
        self, observation: Observation, replacement: Replacement
    ) -> tuple[Host, HostFacts] | None:
        new, facts = replacement.new, observation.report_on_newcomer(replacement)
        if not new or not isinstance(facts, HostFacts) or facts.machine_id != new.machine_id:
            return None
        if replacement.in_place and replacement.old:
            return self.host(replacement.old.address, facts), facts
        host = self._hosts[f"new {new.host}"]
        if self._connections.ssh and new.address in facts.addresses:
            self._connections.ssh.remember(new.address, host)
        return ProvenHost(host, facts.machine_id, facts.held(new.address)), facts
