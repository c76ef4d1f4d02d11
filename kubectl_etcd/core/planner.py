"""The steps that remain, from what is observed now. Planning again after each step is resuming."""

from dataclasses import dataclass, field, replace

from kubectl_etcd.core.hosts import NO_ACCESS, UNTRIED, HostFacts, HostFailure
from kubectl_etcd.core.intent import Arrival, Departure, Intent, Role, Stage, Swap
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.nodes import API_SERVER
from kubectl_etcd.core.plan import SNAPSHOT_KEY, Action, Done, Plan, Step, standing_step
from kubectl_etcd.core.snapshots import snapshot_keeper
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.voters import Voters
from kubectl_etcd.core.words import listed


def make_plan(survey: Survey, intent: Intent, done: Done = (), *, has_hook: bool = False) -> Plan:
    """`done` holds the steps that leave no trace to observe. Repeating one does no harm."""
    etcd = survey.cluster.etcd
    planner = _Planner(survey, intent, done, has_hook)
    numbered = list(enumerate(intent.swaps))

    def is_voting(swap: Swap) -> bool:
        member = etcd.member(swap.old.member_id) if swap.old else None
        return bool(member and not member.is_dead and not member.is_learner)

    def leads(swap: Swap) -> bool:
        return bool(swap.old and swap.old.member_id == etcd.leader)

    def is_under_way(swap: Swap) -> bool:
        return bool(swap.new and swap.new.stage is not Stage.PLANNED)

    for index, swap in numbered:
        if swap.old and not is_voting(swap):
            planner.leave(index, swap.old)
    numbered.sort(key=lambda item: (not is_under_way(item[1]), is_voting(item[1]), leads(item[1])))
    for index, swap in numbered:
        if not swap.in_place:
            planner.join(index, swap)
        if swap.old and is_voting(swap):
            planner.leave(index, swap.old)
        if swap.in_place:
            planner.join(index, swap)

    steps = planner.steps
    changes_members = any(step.action in (Action.JOIN, Action.REMOVE_MEMBER) for step in steps)
    if changes_members and SNAPSHOT_KEY not in done:
        steps.insert(0, snapshot_step(survey, intent))
    return Plan(with_preflight(survey, intent, steps, done), reason_for(survey, intent))


def with_preflight(
    survey: Survey, intent: Intent, steps: list[Step], done: Done
) -> tuple[Step, ...]:
    """A join is tried first if anything else would be changed before it."""
    swaps = unchecked(survey, intent)
    joining = (Action.JOIN_NODE,) if intent.is_external else (Action.JOIN,)
    changes = [step for step in steps if step.action is not Action.SNAPSHOT]
    is_later = any(s.action in joining and intent.swaps[s.swap] in swaps for s in changes[1:])
    if not is_later or (Action.PREFLIGHT, 0) in done:
        return tuple(steps)
    text = f"Check that {listed(swap.new.label for swap in swaps if swap.new)} can join"
    return standing_step(survey.cluster, Action.PREFLIGHT, text), *steps


def unchecked(survey: Survey, intent: Intent) -> list[Swap]:
    """The hosts that kubeadm is yet to join. None while a join is under way, and has the token."""
    if any(new.stage is Stage.STARTED for new in intent.arrivals):
        return []

    def is_waiting(swap: Swap, new: Arrival) -> bool:
        member = None if intent.is_external else intent.newcomer(new, survey.cluster.etcd)
        is_examined = isinstance(survey.report_on_newcomer(swap), HostFacts)
        is_ahead = new.stage is Stage.PLANNED and not (member and not member.is_learner)
        return is_examined and is_ahead and Role.CONTROL_PLANE in new.roles

    return [swap for swap in intent.swaps if swap.new and is_waiting(swap, swap.new)]


@dataclass
class _Planner:
    survey: Survey
    intent: Intent
    done: Done
    has_hook: bool
    steps: list[Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cluster = self.survey.cluster
        self.voters = Voters(self.cluster, self.intent)

    def add(self, action: Action, text: str, index: int, member: Member | None = None) -> None:
        if (action, index) not in self.done:
            after = self.voters.quorum, self.voters.api_servers, self.voters.zones
            self.steps.append(Step(action, text, index, *after, member))

    def join(self, index: int, swap: Swap) -> None:
        if not (new := swap.new):
            return
        member = self.intent.newcomer(new, self.cluster.etcd)
        if not (voter := self.voters.find(member)):
            self.voters.admit(new, serves_api=True)
            by_plugin = f"Join {new.label} as a learner, promote it when in sync"
            by_operator = "Print a join command, wait for the new node"
            self.add(Action.JOIN, by_plugin if new.host else by_operator, index)
        elif new.stage is not Stage.JOINED:
            voter.serves_api = voter.is_healthy
            is_adopted = new.stage is Stage.PLANNED and swap.old
            place = f"Let {new.label}, a voter already, succeed {swap.old and swap.old.name}"
            self.add(Action.JOIN, place if is_adopted else f"Finish joining {new.label}", index)
        if self.has_hook and not new.is_announced:
            self.add(Action.HOOK_JOINED, f"Run the hook: {new.label} has joined", index)

    def leave(self, index: int, old: Departure) -> None:
        member, node = self.cluster.etcd.member(old.member_id), self.cluster.node(old.node_uid)
        swap, voter = self.intent.swaps[index], self.voters.find(member)
        facts = self.survey.departing_host(old)
        is_alive = bool(member and not member.is_dead)
        is_installed = bool(facts and (facts.leftovers or facts.runs_job))
        # A machine that answers may be a reinstalled one, which only an examination shows.
        is_unexamined = isinstance(self.survey.report(old.address), HostFailure)
        is_running = bool(node and node.ready and (is_alive or (node.is_up and is_unexamined)))
        was_drained = old.member_id is not None and not member
        is_rival = old.was_rival or self.cluster.etcd.has_rival_at(old.address)
        if any(has_taken_over(s, old) for s in self.intent.swaps) and not member:
            is_installed = False  # what is on the host now belongs to the newcomer

        stop = f"Stop {old.name}'s controllers and API server"
        if facts and facts.floating_address:
            stop = f"Move {facts.floating_address} away. {stop}"

        if self.has_hook and not was_drained and (member or node or is_installed):
            self.add(Action.HOOK_RETIRING, f"Run the hook: {old.name} is retiring", index)
        if is_rival and is_installed:
            # First of all: its API server answers through the same endpoint, with other data.
            self.add(Action.STOP, stop, index)
        elif node and not was_drained and (is_installed or is_running):
            self.add(Action.DRAIN, f"Drain {old.name}", index)
        if handover := self.voters.hand_over(voter):
            self.add(Action.MOVE_LEADER, handover[0], index, handover[1])
        if voter:
            voter.serves_api = False
        if is_alive and (is_installed or (node and API_SERVER in node.pods)):
            self.add(Action.STOP, stop, index)
        if member:
            self.voters.drop(voter)
            self.add(Action.REMOVE_MEMBER, f"Remove member {member.hex_id}", index)
        by_hand = self.survey.report(old.address) in (NO_ACCESS, UNTRIED) and not swap.in_place
        if is_installed or (by_hand and is_running):
            self.add(Action.ERASE, f"Reset {old.name}", index)
        if node:
            self.add(Action.DELETE_NODE, f"Delete Node {node.name}", index)


def has_taken_over(swap: Swap, old: Departure) -> bool:
    new = swap.new
    return bool(new and new.stage is not Stage.PLANNED and new.address == old.address)


def snapshot_step(survey: Survey, intent: Intent) -> Step:
    keeper = snapshot_keeper(survey, intent)
    text = f"Save a snapshot on {keeper.name}" if keeper else "Save a snapshot"
    step = standing_step(survey.cluster, Action.SNAPSHOT, text)
    return replace(step, member=keeper.member if keeper else None)


def reason_for(survey: Survey, intent: Intent) -> str:
    if len(intent.swaps) > 1:
        return "Dead members leave first, and the leader last." if intent.departures else ""
    swap, etcd = intent.swaps[0], survey.cluster.etcd
    if not swap.old:
        return ""
    name, member = swap.old.name, etcd.member(swap.old.member_id)
    if not member:
        state = "is no longer part of the cluster" if swap.old.is_stray else "has no etcd member"
    elif member.trouble:
        state = member.trouble
    elif member.is_learner:
        state = "is a learner"
    else:
        state = "is healthy and leads" if member.id == etcd.leader else "is healthy"
    if not swap.new:
        return f"{name} {state}."
    if swap.in_place:
        return f"{name} {state}. It leaves, and then joins again as a new member."
    if swap.new.stage is Stage.PLANNED and (heir := intent.newcomer(swap.new, etcd)) and heir.name:
        return f"{name} {state}, and {swap.new.label} has joined already."
    joins_first = member and not member.is_dead and not member.is_learner
    return f"{name} {state}, so {f'{swap.new.label} joins' if joins_first else 'it leaves'} first."


def plan_handover(survey: Survey, heir: Member) -> Plan:
    cluster = survey.cluster
    leader = cluster.etcd.member(cluster.etcd.leader)
    source = f" from {cluster.name_of(leader)}" if leader else ""
    text = f"Move leadership{source} to {cluster.name_of(heir)}"
    return Plan((replace(standing_step(cluster, Action.MOVE_LEADER, text), member=heir),))
