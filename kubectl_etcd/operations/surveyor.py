"""Looks at the hosts and workloads that a change concerns, and keeps the way to each host."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

from kubectl_etcd.core import inheritance
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import NO_ACCESS, HostFacts, HostFailure, HostReport, Obstacle
from kubectl_etcd.core.intent import Departure, Swap
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.nodes import KubeadmConfig, Node
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.hosts.host import Host, ProvenHost, Unreachable
from kubectl_etcd.kube import drain, nodes
from kubectl_etcd.kubeadm import installations
from kubectl_etcd.kubeadm.examine import examine
from kubectl_etcd.operations.doors import Doors
from kubectl_etcd.operations.session import Session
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


class Surveyor:
    def __init__(self, session: Session, *, pods: bool = False, dry_run: bool = False) -> None:
        self._session = session
        self._doors = Doors(session, pods=pods, dry_run=dry_run)
        # Beyond those of kubeadm-config: files to hash, and folders that may hold a member's data.
        self.paths: set[str] = set()
        self.data_dirs: set[str] = set()
        self._hosts: dict[str, Host] = {}
        # Waiting for a dead host once is enough. One that has answered gets more chances.
        self._chances: dict[str, int] = {}
        self._silent: dict[str, HostReport] = {}
        self._workers: tuple[Node, ...] | None = None
        self._versions: dict[str, str | None] = {}
        # What each host that answered the last survey was asked, and the answers now on their way.
        self._asked: dict[str, _Question] = {}
        self._early: list[tuple[_Question, Future[HostFacts]]] = []

    def observe_and_survey(self, survey: Callable[[Cluster], Survey]) -> Survey:
        """Asks the hosts while the cluster is observed, since the questions seldom change."""
        began, asked, self._asked = time.monotonic(), self._asked, {}
        early = [(q, spawn(q.ask)) for q in asked.values() if not q.host.is_through_pod]
        cluster = self._session.observe()
        self._early = early if time.monotonic() < began + FRESH_SECONDS else []
        try:
            return survey(cluster)
        finally:
            self._early = []

    def survey(
        self,
        cluster: Cluster,
        departures: Iterable[Departure] = (),
        newcomers: Iterable[str] = (),
        to_drain: Collection[str] = (),
    ) -> Survey:
        if not Survey(cluster).is_wanted:
            return Survey(cluster)
        api = self._session.api
        workloads = {name: spawn(partial(drain.workloads_on, api, name)) for name in to_drain}
        budgets = spawn(lambda: drain.budgets(api) if to_drain else ())
        survey = Survey(self._with_workers(cluster))
        if self._doors.exist:
            survey = self._with_hosts(survey, departures, newcomers)
        found = {name: future.result() for name, future in workloads.items()}
        return replace(survey, workloads=found, budgets=budgets.result())

    def _with_workers(self, cluster: Cluster) -> Cluster:
        """A worker may hold a name or an address that the change needs. They are listed once."""
        if self._workers is None:
            self._workers = tuple(
                n for n in nodes.everything(self._session.api) if not n.is_control_plane
            )
        names = {node.name for node in cluster.nodes}
        others = tuple(node for node in self._workers if node.name not in names)
        return replace(cluster, nodes=cluster.nodes + others)

    def look_for_workers_again(self) -> None:
        self._workers = None

    def delete_node(self, node: Node) -> None:
        """One without the label, as from a join that failed, is among the listed workers."""
        nodes.delete(self._session.api, node)
        if self._workers:
            self._workers = tuple(other for other in self._workers if other.uid != node.uid)

    def _with_hosts(
        self, survey: Survey, departures: Iterable[Departure], newcomers: Iterable[str]
    ) -> Survey:
        cluster, doors = survey.cluster, self._doors
        places = {seat.address: seat.name for seat in cluster.seats}
        places |= {old.address: old.name for old in departures}
        for seat in cluster.seats:
            if seat.serves_api or (seat.member and seat.member.answers):
                self._silent.pop(seat.address, None)
        hosts = {
            address: spawn(
                partial(
                    self._visit, survey, address, partial(doors.of_node, cluster, name, address)
                )
            )
            for address, name in places.items()
            if address not in self._silent
        }
        guests = {
            host: spawn(
                partial(self._visit, survey, f"new {host}", partial(doors.of_newcomer, host))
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
        return replace(survey, hosts=reports | self._silent, newcomers=examined)

    def survey_one(self, cluster: Cluster, seat: Seat) -> Survey:
        survey = Survey(cluster)
        if not survey.is_wanted or not self._doors.exist:
            return survey
        reach = partial(self._doors.of_node, cluster, seat.name, seat.address)
        return replace(survey, hosts={seat.address: self._visit(survey, seat.address, reach)})

    def with_worker_hosts(self, survey: Survey) -> Survey:
        def visit(node: Node) -> HostReport:
            if not self._doors.exist:
                return NO_ACCESS
            with self.visiting(survey.cluster, node) as reach:
                return self._visit(survey, node.address, reach)

        workers = [node for node in survey.cluster.nodes if not node.is_control_plane]
        reports = zip(workers, each(visit, workers, WORKERS_AT_ONCE), strict=True)
        return replace(survey, hosts={**survey.hosts, **{n.address: r for n, r in reports}})

    @contextlib.contextmanager
    def visiting(self, cluster: Cluster, node: Node) -> Iterator[Callable[[], Host]]:
        """No connection to a worker is kept, since there may be thousands."""
        try:
            yield partial(self._doors.of_node, cluster, node.name, node.address)
        finally:
            if self._session.connector and not node.is_control_plane:
                self._session.connector.hang_up(node.address)

    def write_off(self, address: str, report: HostReport) -> None:
        """For a host that can no longer be reached, since a reset has ended its pod."""
        self._silent[address] = report

    def _visit(self, survey: Survey, key: str, reach: Callable[[], Host]) -> HostReport:
        cluster = survey.cluster
        config = cluster.config
        assert config is not None
        paths = {
            *inheritance.shared_pki(config),
            *inheritance.flag_files(config),
            *inheritance.volume_folders(config),
            *inheritance.encryption_files(survey),
            inheritance.SUPER_ADMIN_CONF,
            *self.paths,
        }
        voters = [seat.address for seat in cluster.seats if seat.is_healthy_voter]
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
        """A host of the last survey, tied to the machine that was examined then."""
        return ProvenHost(self._hosts[address], facts.machine_id, facts.held(address))

    def seat_hosts(self, survey: Survey) -> dict[str, Host]:
        """Those of healthy voters and API servers that were reached and proved, by address."""
        seats = (seat for seat in survey.cluster.seats if seat.is_healthy_voter or seat.serves_api)
        proved = ((seat.address, survey.seat_host(seat)) for seat in seats)
        return {address: self.host(address, facts) for address, facts in proved if facts}

    def newcomer(self, survey: Survey, swap: Swap) -> tuple[Host, HostFacts] | None:
        new, facts = swap.new, survey.report_on_newcomer(swap)
        if not new or not isinstance(facts, HostFacts) or facts.machine_id != new.machine_id:
            return None
        if swap.in_place and swap.old:
            return self.host(swap.old.address, facts), facts
        host = self._hosts[f"new {new.host}"]
        if self._session.connector and new.address in facts.addresses:
            self._session.connector.remember(new.address, host)
        return ProvenHost(host, facts.machine_id, facts.held(new.address)), facts
