"""`defrag` as the engine sees it."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from kubectl_etcd.commands.defrag import steps
from kubectl_etcd.commands.defrag.guards import DEFRAG_GUARDS, DefragCase, silent_members
from kubectl_etcd.commands.defrag.plan import (
    Compact,
    Defrag,
    Defragment,
    cautions_about,
    conclusion,
    plan_defrag,
)
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core import advice
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.plan import Action, Plan, Step
from kubectl_etcd.core.model.steps import Disarm, MoveLeader
from kubectl_etcd.core.safety.case import intent_to_keep_members
from kubectl_etcd.engine import host_locks, lock
from kubectl_etcd.engine.change import Change
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Proposal, Reporter
from kubectl_etcd.engine.start import started
from kubectl_etcd.kube import permissions
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.disarm import disarm
from kubectl_etcd.steps.leadership import move_leader
from kubectl_etcd.steps.members import Members


def defrag(access: Access, options: Options, reporter: Reporter, *, compact: bool) -> str:
    with started(access, options, reporter) as (engine, clusters, cluster):
        return engine.run(_DefragmentAll(clusters, cluster, compact=compact))


class _DefragmentAll(Change[DefragCase]):
    guards = DEFRAG_GUARDS

    def __init__(self, clusters: ClusterObserver, cluster: Cluster, *, compact: bool) -> None:
        super().__init__("defrag", *["--compact"] * compact)
        self._connections, self._observer = clusters.connections, Observer(clusters, cluster)
        self._first, self._compact = cluster, compact
        self._intent = intent_to_keep_members(cluster, *self.words)
        self._behind_endpoint = frozenset[str]()
        self._later_locks = contextlib.ExitStack()
        self._observer.look(cluster)
        self._ask_the_endpoint()

    @property
    def _defrag(self) -> Defrag:
        return Defrag(self._observer.seen, self._compact, self.done, self._behind_endpoint)

    def observe(self) -> None:
        self._observer.look()
        self._ask_the_endpoint()

    def _ask_the_endpoint(self) -> None:
        observer, defrag = self._observer, self._defrag
        is_wanted = any(map(defrag.stalls_an_api_server, defrag.members))
        if is_wanted and observer.config.endpoint and not observer.cluster.etcd.alarms:
            self._behind_endpoint = observer.answerers(times=4 * len(observer.cluster.cp_nodes))

    def plan(self) -> tuple[Plan, DefragCase]:
        plan, first = plan_defrag(self._defrag), self._first
        under_alarm, silent = bool(first.etcd.alarms), silent_members(first)
        return plan, DefragCase(self._observer.seen, self._intent, plan, under_alarm, silent)

    def cautions(self, case: DefragCase) -> Iterable[str]:
        return cautions_about(self._defrag)

    def nothing_to_do(self) -> str:
        more = f"`{advice.SHRINK}` first drops past revisions, which may free more."
        return f"Nothing to do: there is little to gain on any member. {more}"

    def foresee(self, proposal: Proposal, reporter: Reporter) -> Proposal:
        if any(step.stops_api_server for step in proposal.plan.having(Defragment)):
            permissions.require(self._connections.api, [Action.STOP])
        return proposal

    def question(self) -> str:
        return "Compact and defragment" if self._compact else "Defragment"

    @contextlib.contextmanager
    def lock(self, reporter: Reporter) -> Iterator[Held]:
        first = host_locks.wherever_possible(self._connections, self._first, self.words, reporter)
        with first as held, self._later_locks:
            yield held

    def perform(self, step: Step, control: Control) -> None:
        observer, connections = self._observer, self._connections
        if not connections.etcd.own_lease and not observer.cluster.etcd.alarms:
            # The hosts' locks have done under the alarm. From now on, other runs heed only etcd's.
            self._later_locks.enter_context(lock.held(connections.etcd, self.words))
        members = Members.of(control, observer, self._intent, connections)
        members = members.on(is_events=step.is_events)
        match step:
            case Compact():
                steps.compact(control, observer, members)
            case MoveLeader():
                move_leader(step, control, members, observer)
            case Defragment():
                steps.defragment(step.member, control, observer, members, connections.maybe_api)
            case Disarm():
                disarm(step, control, members, observer)
            case _:
                raise NotImplementedError(step.action)

    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        return conclusion(self._first.etcd, self._observer.cluster.etcd, Plan(tuple(finished)))
