"""What a guard is shown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.intent import Arrival, Departure, Intent, Swap
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.plan import Action, Plan
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.verdicts import NotChecked, Objection

Remarks = Iterator[Objection | NotChecked]


@dataclass(frozen=True)
class Case:
    survey: Survey
    intent: Intent
    plan: Plan

    @property
    def cluster(self) -> Cluster:
        return self.survey.cluster

    def leaving(self, *actions: Action) -> list[Departure]:
        """Departures that still have one of these steps ahead."""
        indexes = sorted({step.swap for step in self.plan.having(*actions)})
        swaps = [self.intent.swaps[index] for index in indexes if self.intent.swaps]
        return [swap.old for swap in swaps if swap.old]

    @property
    def departures(self) -> list[Departure]:
        others = (
            Action.SNAPSHOT,
            Action.PREFLIGHT,
            Action.JOIN,
            Action.JOIN_NODE,
            Action.HOOK_JOINED,
        )
        return self.leaving(*set(Action) - set(others))

    @property
    def leaving_members(self) -> list[Member]:
        return [member for member in self.cluster.etcd.members if self.intent.is_leaving(member)]

    @property
    def joins(self) -> list[tuple[Swap, Arrival]]:
        """Joins that have yet to produce a voter."""
        swaps = [self.intent.swaps[step.swap] for step in self.plan.having(Action.JOIN)]
        return [(swap, swap.new) for swap in swaps if swap.new and not self._votes(swap.new)]

    def _votes(self, arrival: Arrival) -> bool:
        member = self.intent.newcomer(arrival, self.cluster.etcd)
        return bool(member and not member.is_learner)


Guard = Callable[[Case], Remarks]
