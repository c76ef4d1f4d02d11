"""What the plans for stacked and for external etcd have in common."""

from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Arrival, Departure, Intent, Replacement, Role, Stage
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Done, Plan, State, Step
from kubectl_etcd.core.model.steps import Join, JoinNode, Preflight, RemoveMember, SaveSnapshot
from kubectl_etcd.core.snapshots import snapshot_keeper
from kubectl_etcd.core.words import listed


def with_checks(
    observation: Observation, intent: Intent, steps: list[Step], done: Done
) -> tuple[Step, ...]:
    """A snapshot comes before the members change, and a join is tried before all else."""
    cluster, changes = observation.cluster, Plan(tuple(steps)).without(done)
    first: list[Step] = []
    replacements = unchecked(observation, intent)
    indexes = tuple(map(intent.replacements.index, replacements))
    later = Plan(changes.steps[1:]).having(JoinNode if intent.is_external else Join)
    if any(step.index in indexes for step in later):
        names = listed(intent.arrival(index).label for index in indexes)
        first.append(Preflight(f"Check that {names} can join", State.of(cluster), indexes))
    if changes.part(is_events=False).has(Join, RemoveMember):
        keeper = snapshot_keeper(observation, intent)
        first.append(SaveSnapshot.on(cluster, keeper.member if keeper else None))
    return Plan((*first, *changes.steps)).without(done).steps


def unchecked(observation: Observation, intent: Intent) -> list[Replacement]:
    """The hosts that kubeadm is yet to join. None while a join is under way, and has the token."""
    if any(new.stage is Stage.STARTED for new in intent.arrivals):
        return []

    def is_waiting(replacement: Replacement, new: Arrival) -> bool:
        member = None if intent.is_external else intent.newcomer(new, observation.cluster.etcd)
        is_examined = isinstance(observation.report_on_newcomer(replacement), HostFacts)
        is_ahead = new.stage is Stage.PLANNED and not (member and not member.is_learner)
        return is_examined and is_ahead and Role.CONTROL_PLANE in new.roles

    return [
        replacement
        for replacement in intent.replacements
        if replacement.new and is_waiting(replacement, replacement.new)
    ]


def has_taken_over(replacement: Replacement, old: Departure) -> bool:
    new = replacement.new
    return bool(new and new.stage is not Stage.PLANNED and new.address == old.address)


def reason_for(observation: Observation, intent: Intent) -> str:
    if len(intent.replacements) > 1:
        return "Dead members leave first, and the leader last." if intent.departures else ""
    replacement, etcd = intent.replacements[0], observation.cluster.etcd
    if not replacement.old:
        return ""
    name, member = replacement.old.name, etcd.member(replacement.old.member_id)
    if not member:
        state = (
            "is no longer part of the cluster" if replacement.old.is_stray else "has no etcd member"
        )
    elif member.trouble:
        state = member.trouble
    elif member.is_learner:
        state = "is a learner"
    else:
        state = "is healthy and leads" if member.id == etcd.leader else "is healthy"
    if not replacement.new:
        return f"{name} {state}."
    if replacement.in_place:
        return f"{name} {state}. It leaves, and then joins again as a new member."
    if (
        replacement.new.stage is Stage.PLANNED
        and (successor := intent.newcomer(replacement.new, etcd))
        and successor.name
    ):
        return f"{name} {state}, and {replacement.new.label} has joined already."
    joins_first = member and not member.is_dead and not member.is_learner
    first = f"{replacement.new.label} joins" if joins_first else "it leaves"
    return f"{name} {state}, so {first} first."
