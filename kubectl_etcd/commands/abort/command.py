"""`abort` as the engine sees it."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from kubectl_etcd.commands.abort import steps
from kubectl_etcd.commands.abort.guards import ABORT_GUARDS
from kubectl_etcd.commands.abort.plan import Forget, Restart, UndoJoin, left_behind, plan_abort
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.safety.case import Case, intent_to_keep_members
from kubectl_etcd.core.safety.judge import judge
from kubectl_etcd.core.safety.verdicts import Refused, refusals
from kubectl_etcd.core.words import command
from kubectl_etcd.engine import lock
from kubectl_etcd.engine.change import Change
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.records import Record
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.engine.start import started
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.observe.operation import of_operation
from kubectl_etcd.steps.parts import Parts


def abort(access: Access, options: Options, reporter: Reporter) -> str:
    with started(access, options, reporter) as (engine, clusters, cluster):
        if cluster.unfinished:
            return engine.run(_Abort(clusters, cluster, options))
        case = Case(Observation(cluster), intent_to_keep_members(cluster), Plan(()))
        if refusals(verdicts := judge(ABORT_GUARDS, case, ())):
            raise Refused(verdicts)
        return "Nothing to do: no operation is unfinished."


class _Abort(Change[Case]):
    guards = ABORT_GUARDS

    def __init__(self, clusters: ClusterObserver, cluster: Cluster, options: Options) -> None:
        super().__init__("abort")
        # A later one is the removal of a dead member that held the earlier one up.
        intent = max(cluster.unfinished, key=lambda unfinished: unfinished.started_at)
        self._is_last = len(cluster.unfinished) == 1
        self._connections = clusters.connections
        self._dropped = Record(self._connections.etcd, intent, is_stored=True)
        # What a voter lacks is no reason to keep a record that is to be dropped.
        self._options = replace(options, accepted=options.accepted | {"config-drift"})
        self._observer = observer = Observer(
            clusters, cluster, pods=not cluster.is_external, dry_run=options.dry_run
        )
        observer.focus = lambda seen: of_operation(observer, seen, self._dropped.intent, ())
        observer.look(cluster)

    def observe(self) -> None:
        # A failure after that would advise another abort, which may drop another operation.
        if Forget.key_for() not in self.done:
            self._observer.look()

    def plan(self) -> tuple[Plan, Case]:
        observation, intent = self._observer.seen, self._dropped.intent
        plan = plan_abort(observation, intent, self.done)
        return plan, Case(observation, intent, plan)

    def cautions(self, case: Case) -> Iterable[str]:
        return left_behind(case.observation, case.intent)

    def question(self) -> str:
        return "Drop it in"

    def lock(self, reporter: Reporter) -> AbstractContextManager[Held]:
        return lock.held(self._connections.etcd, self.words)

    def for_history(self) -> tuple[Sequence[str], Sequence[str]]:
        return self.words, self._dropped.intent.node_names

    def start(self, control: Control) -> None:
        if self._dropped.intent not in self._observer.cluster.unfinished:
            raise Refused.by("locked", "the operation went on meanwhile. Run this again.")
        self._connections.sweep_pods()

    def perform(self, step: Step, control: Control) -> None:
        connections, observer, record = self._connections, self._observer, self._dropped
        match step:
            case UndoJoin():
                parts = Parts(control, connections, observer, record, self._options)
                steps.settle_join(parts.newcomer(step.index))
            case Restart():
                old = record.intent.departure(step.index)
                steps.restart(old, control, observer, connections.api, self._options.hook)
            case Forget():
                record.drop(control.lock)
            case _:
                raise NotImplementedError(step.action)

    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        others = "" if self._is_last else " Another is still unfinished."
        return f"Dropped `{command(*self._dropped.intent.words)}`.{others}"
