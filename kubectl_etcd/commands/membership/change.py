"""`add`, `remove` and `replace` as the engine sees them."""

import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime

from kubectl_etcd.commands.membership import sentences, steps
from kubectl_etcd.commands.membership.fitness import Fitness
from kubectl_etcd.commands.membership.guards import guards_for
from kubectl_etcd.commands.membership.intents import check_role, intent_for
from kubectl_etcd.commands.membership.plan import make_plan
from kubectl_etcd.commands.membership.plan.cautions import cautions
from kubectl_etcd.commands.membership.reachability import Reachability
from kubectl_etcd.core.external.inventory_drift import inventory_change
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFacts, HostFailure
from kubectl_etcd.core.model.intent import Departure, Intent, Replacement, Request, Stage
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.model.steps import Erase, Preflight, SaveSnapshot, Uninstall
from kubectl_etcd.core.safety.case import Case
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.core.settings.declining import declined
from kubectl_etcd.core.settings.words import Listed, listing
from kubectl_etcd.engine import lock, records
from kubectl_etcd.engine.change import CHANGED, Change
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.records import Record
from kubectl_etcd.engine.reporter import Proposal, Reporter
from kubectl_etcd.kube import permissions
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.observe.operation import of_operation
from kubectl_etcd.steps.keeping import whereabouts
from kubectl_etcd.steps.parts import Parts

COMING_UP_SECONDS = 60


class ChangeNodes(Change[Case]):
    record: Record

    def __init__(
        self, clusters: ClusterObserver, cluster: Cluster, options: Options, request: Request
    ) -> None:
        super().__init__(*request.words)
        check_role(request, cluster)
        self._clusters, self._options = clusters, options
        self._connections = connections = clusters.connections
        self.observer = observer = Observer(
            clusters, cluster, pods=not cluster.is_external, dry_run=options.dry_run
        )
        intent = intent_for(request, cluster, connections, observer)
        is_stored = intent in cluster.operations
        if not intent.finished_at:
            intent = declined(intent, options.without_settings)
        self.record = Record(connections.etcd, intent, is_stored=is_stored)
        self.guards = guards_for(intent)
        if is_stored:
            self.first_settle_seconds = COMING_UP_SECONDS
        if not options.snapshot:
            self.done.add(SaveSnapshot.key_for())
        self._reachability = Reachability(connections, observer)
        self._fitness = Fitness(connections, observer, options.ignored_preflight)
        self._known_members: set[int] = set()
        observer.focus = self._focus

    @property
    def intent(self) -> Intent:
        return self.record.intent

    def _focus(self, cluster: Cluster) -> Observation:
        observation = of_operation(self.observer, cluster, self.intent, self.done)
        # In turn, since both listen on etcd's ports.
        return self._fitness.complete(
            self._reachability.complete(observation, self.intent), self.intent
        )

    def look_first(self, reporter: Reporter) -> None:
        intent, observer = self.intent, self.observer
        if self.record.is_stored:
            reporter.note(
                f"Continuing what {intent.started_by} began at {intent.started_at:%H:%M} UTC."
            )
            if "--hook" in intent.words and not self._options.hook:
                reporter.warn("it began with --hook, and no hook runs unless that is given again.")
        strays = {
            old.address for old in intent.departures if old.is_stray
        } - self._clusters.suspects
        self._clusters.suspects |= strays
        observer.look(None if strays else observer.cluster)
        deadline = time.monotonic() + COMING_UP_SECONDS
        while any(map(self._is_coming_up, intent.replacements)) and time.monotonic() < deadline:
            reporter.note("The new member is starting.")
            time.sleep(1)
            observer.look()

    def _is_coming_up(self, replacement: Replacement) -> bool:
        """kubeadm goes on alone, and may have promoted a member that does not serve just yet."""
        observation = self.observer.seen
        facts = observation.report_on_newcomer(replacement)
        member = (
            self.intent.newcomer(replacement.new, observation.cluster.etcd)
            if replacement.new
            else None
        )
        is_unhealthy = member and member.trouble and not member.is_learner
        return bool(is_unhealthy and isinstance(facts, HostFacts) and facts.runs_job)

    def observe(self) -> None:
        self.observer.look()

    def plan(self) -> tuple[Plan, Case]:
        observation = self.observer.seen
        plan = make_plan(observation, self.intent, self.done, has_hook=bool(self._options.hook))
        return plan, Case(observation, self.intent, plan)

    def cautions(self, case: Case) -> Iterable[str]:
        return cautions(case)

    def settings(self) -> Iterable[Listed]:
        ahead = (new for new in self.intent.arrivals if new.stage is not Stage.JOINED)
        return (line for new in ahead for line in listing(new))

    def nothing_to_do(self) -> str | None:
        is_idle = self.intent.is_external and not self.record.is_stored
        return "Nothing to do: the cluster is as this would leave it." if is_idle else None

    def foresee(self, proposal: Proposal, reporter: Reporter) -> Proposal:
        if self.observer.cluster.config:
            actions = (step.action for step in proposal.plan.steps)
            permissions.require(self._connections.api, actions)
        return proposal

    def question(self) -> str:
        return sentences.question(self.intent)

    def lock(self, reporter: Reporter) -> AbstractContextManager[Held]:
        self._known_members = {member.id for member in self.observer.cluster.etcd.members}
        self.observer.look_for_workers_again()
        return lock.held(self._connections.etcd, self.intent.words)

    def for_history(self) -> tuple[Sequence[str], Sequence[str]]:
        return self.intent.words, self.intent.node_names

    def start(self, control: Control) -> None:
        cluster = self.observer.cluster
        if self.record.is_stored:
            stored = next((i for i in cluster.operations if i.id == self.intent.id), None)
            is_same = stored and declined(stored, self._options.without_settings) == self.intent
        else:
            is_same = all(m.id in self._known_members or not m.name for m in cluster.etcd.members)
        if not is_same:
            raise Refused.by("locked", CHANGED)
        self._connections.sweep_pods()

    def perform(self, step: Step, control: Control) -> None:
        # Once it is stopped, nothing shows that a host has answered as another cluster.
        if (noted := self.intent.noting_rivals(self.observer.cluster.etcd)) != self.intent:
            self.record.write(control.lock, noted)
        steps.perform(step, self._parts(control), was_tried=Preflight.key_for() in self.done)

    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        self._parts(control).balancer.warn_of_unseen()
        observation, intent = self.observer.seen, self.intent
        erasures = Plan(tuple(finished)).having(Erase, Uninstall)
        erased = [intent.departure(step.index) for step in erasures]

        def noted(old: Departure) -> Departure:
            is_unseen = isinstance(observation.report(old.address), HostFailure)
            had_data = bool(old.member_name or old.was_rival)
            return replace(old, is_unerased=is_unseen and had_data and old not in erased)

        intent = intent.with_departures(noted).finished(datetime.now(UTC))
        self.record.write(control.lock, intent)
        records.prune(self._connections.etcd, observation.cluster)
        more = whereabouts(observation, intent) + inventory_change(observation, intent)
        return sentences.conclusion(intent, observation.cluster.quorum) + more

    def _parts(self, control: Control) -> Parts:
        return Parts(control, self._connections, self.observer, self.record, self._options)
