"""What a guard is shown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

from kubectl_etcd.core import advice
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Arrival, Departure, Intent, Replacement
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Plan
from kubectl_etcd.core.model.steps import DepartureStep, Join
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection

Remarks = Iterator[Objection | NotChecked]


@dataclass(frozen=True)
class Case:
    observation: Observation
    intent: Intent
    plan: Plan

    @property
    def cluster(self) -> Cluster:
        return self.observation.cluster

    def leaving(self, *kinds: type[DepartureStep]) -> list[Departure]:
        """Departures that still have one of these steps ahead."""
        indexes = sorted({step.index for step in self.plan.having(*kinds)})
        return [old for index in indexes if (old := self.intent.replacements[index].old)]

    @property
    def departures(self) -> list[Departure]:
        return self.leaving(DepartureStep)

    @property
    def leaving_members(self) -> list[Member]:
        return [member for member in self.cluster.etcd.members if self.intent.is_leaving(member)]

    @property
    def joins(self) -> list[tuple[Replacement, Arrival]]:
        """Joins that have yet to produce a voter."""
        replacements = [self.intent.replacements[step.index] for step in self.plan.having(Join)]
        return [
            (replacement, replacement.new)
            for replacement in replacements
            if replacement.new and not self._votes(replacement.new)
        ]

    def _votes(self, arrival: Arrival) -> bool:
        member = self.intent.newcomer(arrival, self.cluster.etcd)
        return bool(member and not member.is_learner)


C = TypeVar("C", bound=Case)
Guard = Callable[[Case], Remarks]


def intent_to_keep_members(cluster: Cluster, *words: str) -> Intent:
    """For a change in which no node comes or goes. It is never stored."""
    etcd, is_external = cluster.etcd, cluster.is_external
    members = tuple(member.id for member in cluster.all_members)
    return Intent(
        "", words, etcd.cluster_id, (), members, False, "", cluster.now, None, is_external
    )


def on_main(guard: Callable[[C], Remarks]) -> Callable[[C], Remarks]:
    return lambda case: guard(replace(case, plan=case.plan.part(is_events=False)))


def on_events(guard: Callable[[C], Remarks]) -> Callable[[C], Remarks]:
    """The guard sees the events cluster as if it were the only one."""

    def judged(case: C) -> Remarks:
        if view := case.cluster.of_events:
            observation, intent = (
                replace(case.observation, cluster=view),
                case.intent.of_events(view.etcd),
            )
            plan = case.plan.part(is_events=True)
            for remark in guard(replace(case, observation=observation, intent=intent, plan=plan)):
                yield advice.of_events(remark) if isinstance(remark, Objection) else remark

    return judged


def on_each_etcd(guard: Callable[[C], Remarks]) -> Callable[[C], Remarks]:
    return lambda case: chain(on_main(guard)(case), on_events(guard)(case))
