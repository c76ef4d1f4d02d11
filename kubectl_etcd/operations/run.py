"""The state of one run of a change, which its steps share."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from kubectl_etcd.core import pinning
from kubectl_etcd.core.cautions import cautions
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.guards import judge_by
from kubectl_etcd.core.guards.case import Case
from kubectl_etcd.core.intent import Arrival, Intent, Request, Role, Stage
from kubectl_etcd.core.nodes import KubeadmConfig
from kubectl_etcd.core.plan import SNAPSHOT_KEY, Action, Step
from kubectl_etcd.core.settings.words import listing
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.topology import topology
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.etcd.client import NoAnswer
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.operations import endpoint, store
from kubectl_etcd.operations.fitness import Fitness
from kubectl_etcd.operations.history import operator
from kubectl_etcd.operations.links import Links
from kubectl_etcd.operations.lock import Held, LockLost
from kubectl_etcd.operations.options import Conduct
from kubectl_etcd.operations.reporter import Proposal, Reporter
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.operations.survivors import Survivors
from kubectl_etcd.operations.waiting import wait_for

T = TypeVar("T")
# A step may leave the cluster unsettled for a moment, which is no reason to give up.
SETTLE_SECONDS = 20
# How long a host may be out of reach before a step on it fails.
RECONNECT_SECONDS = 20
# A kubelet's restart cuts a pod's connection for about this long, which is not worth a word.
BLIP_SECONDS = 5


@dataclass
class Run:
    session: Session
    surveyor: Surveyor
    reporter: Reporter
    conduct: Conduct
    intent: Intent
    survey: Survey
    lock: Held | None = None
    is_recorded: bool = False
    tries_links: bool = False
    is_events: bool = False
    agreed: Proposal | None = None
    done: set[tuple[Action, int]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._links = Links(self.session, self.surveyor)
        self._fitness = Fitness(self.session, self.surveyor, self.conduct.ignored_preflight)
        for carried in filter(None, (new.carried for new in self.intent.arrivals)):
            self.surveyor.paths |= {copy.path for copy in carried.copies}
            self.surveyor.data_dirs |= {carried.data_dir} if carried.data_dir else set()
        if not self.conduct.snapshot:
            self.done.add(SNAPSHOT_KEY)

    @classmethod
    def unrecorded(
        cls,
        session: Session,
        surveyor: Surveyor,
        reporter: Reporter,
        conduct: Conduct,
        cluster: Cluster,
        *words: str,
    ) -> Self:
        """For a change in which no node comes or goes."""
        intent = pinning.pin(Survey(cluster), Request(words, ()), "", operator())
        return cls(session, surveyor, reporter, conduct, intent, Survey(cluster))

    @property
    def cluster(self) -> Cluster:
        return self.survey.cluster

    @property
    def config(self) -> KubeadmConfig:
        assert self.cluster.config is not None
        return self.cluster.config

    @property
    def survivors(self) -> Survivors:
        return self.session.events_survivors if self.is_events else self.session.survivors

    def on_etcd_of(self, step: Step, cluster: Cluster | None = None) -> "Run":
        """For calls to the etcd cluster that the step changes. The copy must record nothing."""
        cluster = cluster or self.cluster
        if not step.is_events:
            return replace(self, survey=replace(self.survey, cluster=cluster))
        if not (view := cluster.of_events):
            raise NoAnswer("the events cluster does not answer")
        survey, intent = replace(self.survey, cluster=view), self.intent.of_events(view.etcd)
        return replace(self, survey=survey, intent=intent, is_events=True)

    def look(self, cluster: Cluster | None = None) -> Survey:
        return self._survey(cluster) if cluster else self.surveyor.observe_and_survey(self._survey)

    def _survey(self, cluster: Cluster) -> Survey:
        arrivals = [swap.new for swap in self.intent.swaps if swap.new and not swap.in_place]
        survey = self.surveyor.survey(
            cluster,
            self.intent.departures,
            [new.host for new in arrivals if new.host and not self._has_joined(cluster, new)],
            [
                swap.old.name
                for index, swap in enumerate(self.intent.swaps)
                if swap.old and cluster.node(swap.old.node_uid)
                if (Action.DRAIN, index) not in self.done
            ],
        )
        if any(action is Action.DRAIN for action, _ in self.done):
            # This run's own drain may have used a budget up. The next one waits for it.
            survey = replace(survey, budgets=())
        if self.tries_links:  # in turn, since both listen on etcd's ports
            survey = self._fitness.complete(self._links.complete(survey, self.intent), self.intent)
        self.survey = survey
        return survey

    def _has_joined(self, cluster: Cluster, new: Arrival) -> bool:
        is_there = self.intent.newcomer(new, cluster.etcd) or Role.ETCD not in new.roles
        return new.stage is Stage.JOINED and bool(is_there)

    def proposal(self) -> Proposal:
        kind = topology(is_external=self.intent.is_external)
        plan = kind.plan(self.survey, self.intent, self.done, has_hook=bool(self.conduct.hook))
        case = Case(self.survey, self.intent, plan)
        verdicts = judge_by(kind.guards, case, self.conduct.accepted)
        ahead = (new for new in self.intent.arrivals if new.stage is not Stage.JOINED)
        settings = tuple(line for new in ahead for line in listing(new))
        return Proposal(plan, verdicts, tuple(cautions(case)), settings)

    def approved(self, settle: float = SETTLE_SECONDS) -> Proposal:
        """Observes and judges again. Raises unless every guard passes, now or very soon.

        A plan that strays from the agreed one is returned only once the cause has lasted.
        """
        deadline = time.monotonic() + settle
        while True:
            is_last_look = time.monotonic() >= deadline
            try:
                if self.look().cluster.etcd.is_available:  # or else the refusal says more
                    self.check_lock()
                proposal = self.proposal()
                if refusals(proposal.verdicts):
                    raise Refused(proposal.verdicts)
                if is_last_look or not self.agreed or proposal.plan.follows(self.agreed.plan):
                    return proposal
                cause = "the plan would change"
            except Failure as error:
                if is_last_look or isinstance(error, LockLost):
                    raise
                refused = refusals(error.verdicts) if isinstance(error, Refused) else ()
                cause = ", ".join(verdict.guard for verdict in refused) or "no answer"
            self.reporter.note(f"waiting for the cluster to settle ({cause})")
            time.sleep(1)

    def go_on_with(self, proposal: Proposal) -> None:
        """Says how it differs from what the operator has seen."""
        if self.agreed and not proposal.plan.follows(self.agreed.plan):
            rest = "".join(f"\n  {step.text}" for step in proposal.plan.steps) or " nothing."
            self.reporter.warn(f"the cluster has changed, and so has the plan. What is left:{rest}")
            for caution in proposal.cautions:
                if caution not in self.agreed.cautions:
                    self.reporter.warn(caution)
        self.agreed = proposal

    def begin(self, step: Step, number: int, total: int) -> None:
        assert self.lock is not None
        self.lock.announce(f"[{number}/{total}] {step.text}")
        self.reporter.begin(step, number, total)

    def check_lock(self) -> None:
        assert self.lock is not None
        self.lock.check()

    def sweep_pods(self) -> None:
        """Under the lock, any other run's pods are a dead run's."""
        if self.session.host_pods:
            self.session.host_pods.sweep()

    def record(self, intent: Intent) -> None:
        self.check_lock()
        self.intent, self.is_recorded = intent, True
        store.write(self.session.survivors, intent)

    def forget(self) -> None:
        self.check_lock()
        store.drop(self.session.survivors, self.intent)
        self.is_recorded = False

    def wait(
        self, what: str, attempt: Callable[[], T | None], pause: float = 0.5, seconds: float = 0
    ) -> T:
        assert self.lock is not None
        seconds = min(seconds or self.conduct.timeout, self.conduct.timeout)
        return wait_for(what, attempt, self.lock, seconds, pause)

    def persist(self, attempt: Callable[[], T]) -> T:
        """For a command on a host that is safe to repeat, through a connection that may drop."""
        since = None
        while True:
            try:
                return attempt()
            except Unreachable as error:
                since = since or time.monotonic()
                if time.monotonic() > since + RECONNECT_SECONDS:
                    raise
                if time.monotonic() > since + BLIP_SECONDS:
                    self.reporter.note(f"trying again: {error}")
                time.sleep(1)
                self.check_lock()

    def follow(self, host: Host, what: str) -> jobs.JobState:
        """Until the host's job ends. It goes on by itself while the connection is down."""

        def ended() -> jobs.JobState | None:
            state = self.persist(lambda: jobs.poll(host))
            return None if state.is_running else state

        return self.wait(f"{what} on {host.name}", ended, pause=0)

    def answerers(self, times: int) -> frozenset[str]:
        """The API servers that this many requests reach through the endpoint."""
        hosts = self.surveyor.seat_hosts(self.survey).values()
        return endpoint.answerers(self.session.api, self.config.endpoint, hosts, times)
