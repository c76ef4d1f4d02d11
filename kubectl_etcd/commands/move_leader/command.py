"""`move-leader` as the engine sees it."""

import contextlib
from collections.abc import Iterator, Sequence

from kubectl_etcd.commands.membership.guards import guards_for
from kubectl_etcd.commands.move_leader.plan import plan_handover
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core import targets
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.model.steps import MoveLeader
from kubectl_etcd.core.safety.case import Case, intent_to_keep_members
from kubectl_etcd.engine import lock
from kubectl_etcd.engine.change import Change
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.engine.start import started
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps import leadership
from kubectl_etcd.steps.members import Members


def move_leader(access: Access, options: Options, target: str | None, reporter: Reporter) -> str:
    with started(access, options, reporter) as (engine, clusters, cluster):
        to = targets.next_leader(cluster, target)
        if to.id == cluster.etcd.leader:
            return f"Nothing to do: {cluster.name_of(to)} leads already."
        return engine.run(_Handover(clusters, cluster, to, "move-leader", *filter(None, [target])))


class _Handover(Change[Case]):
    def __init__(
        self, clusters: ClusterObserver, cluster: Cluster, to: Member, *words: str
    ) -> None:
        super().__init__(*words)
        self._connections, self._observer = clusters.connections, Observer(clusters, cluster)
        self._to, self._name = to, cluster.name_of(to)
        self._intent = intent_to_keep_members(cluster, *words)
        self.guards = guards_for(self._intent)

    def observe(self) -> None:
        self._observer.look(self._observer.cluster_now())

    def plan(self) -> tuple[Plan, Case]:
        observation = self._observer.seen
        plan = plan_handover(
            observation.cluster, targets.next_leader(observation.cluster, self._to.hex_id)
        )
        return plan, Case(observation, self._intent, plan)

    def question(self) -> str:
        return f"Make {self._name} the leader of"

    @contextlib.contextmanager
    def lock(self, reporter: Reporter) -> Iterator[Held]:
        with lock.held(self._connections.etcd, self.words) as held:
            # Hosts first, and once: one that is silent takes seconds, and verdicts must be fresh.
            hosts = self._observer.observe_hosts(self._observer.cluster).hosts
            self._observer.focus = lambda cluster: Observation(cluster, hosts)
            yield held

    def perform(self, step: Step, control: Control) -> None:
        assert isinstance(step, MoveLeader)
        members = Members.of(control, self._observer, self._intent, self._connections)
        leadership.move_leader(step, control, members, self._observer)

    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        return f"{self._name} leads now."
