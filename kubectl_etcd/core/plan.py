"""The steps that remain, from what is observed now. Planning again after each step is resuming."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from kubectl_etcd.core.hosts import NO_ACCESS, HostFailure
from kubectl_etcd.core.intent import Departure, Intent, Stage, Swap
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.nodes import API_SERVER
from kubectl_etcd.core.quorum import Quorum
from kubectl_etcd.core.survey import Survey

SNAPSHOT_HEADROOM = 256 * 1024**2


class Action(StrEnum):
    SNAPSHOT = "snapshot"
    JOIN = "join"
    DRAIN = "drain"
    MOVE_LEADER = "move-leader"
    STOP = "stop"
    REMOVE_MEMBER = "remove-member"
    ERASE = "erase"
    DELETE_NODE = "delete-node"
    UNDO_JOIN = "undo-join"
    RESTART = "restart"
    FORGET = "forget"


@dataclass(frozen=True)
class Step:
    action: Action
    text: str
    # The place of its swap in the intent.
    swap: int
    # These three describe the cluster after the step.
    quorum: Quorum
    api_servers: int
    zones: tuple[str | None, ...]
    # Who takes the snapshot, or the leadership.
    member: Member | None = None

    @property
    def key(self) -> tuple[Action, int]:
        return self.action, self.swap


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    reason: str = ""

    def having(self, *actions: Action) -> list[Step]:
        return [step for step in self.steps if step.action in actions]

    def follows(self, earlier: "Plan") -> bool:
        """Whether this is the earlier plan, or its rest. Handovers depend on elections."""

        def course(steps: tuple[Step, ...]) -> list[tuple[Action, int]]:
            return [step.key for step in steps if step.action is not Action.MOVE_LEADER]

        return course(self.steps) in (course(earlier.steps), course(earlier.steps[1:]))


Done = Collection[tuple[Action, int]]
SNAPSHOT_KEY = (Action.SNAPSHOT, 0)


def make_plan(survey: Survey, intent: Intent, done: Done = ()) -> Plan:
    """`done` holds the steps that leave no trace to observe. Repeating one does no harm."""
    etcd = survey.cluster.etcd
    planner = _Planner(survey, intent, done)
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
        steps.insert(0, _snapshot_step(survey, intent))
    return Plan(tuple(steps), _reason(survey, intent))


@dataclass
class _Voter:
    name: str
    healthy: bool
    serves_api: bool
    zone: str | None
    is_new: bool
    # None until it has joined.
    member: Member | None = None


@dataclass
class _Planner:
    """Keeps a picture of the voters as each step would leave them."""

    survey: Survey
    intent: Intent
    done: Done
    steps: list[Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cluster = self.survey.cluster
        self.voters = [self._voter(self.cluster.seat_of(m), m) for m in self.cluster.etcd.voters]
        self.leader = self._voter_with(self.cluster.etcd.leader)

    def _voter(self, seat: Seat, member: Member) -> _Voter:
        etcd = self.cluster.etcd
        arrivals = [
            new for new in self.intent.arrivals if self.intent.newcomer(new, etcd) == member
        ]
        zone = seat.zone or next((new.zone for new in arrivals), None)
        healthy = member.is_healthy_voter
        return _Voter(seat.name, healthy, seat.serves_api, zone, bool(arrivals), member)

    def _voter_with(self, member_id: int | None) -> _Voter | None:
        return next((v for v in self.voters if v.member and v.member.id == member_id), None)

    def step(self, action: Action, text: str, index: int, member: Member | None = None) -> Step:
        quorum = Quorum(len(self.voters), sum(voter.healthy for voter in self.voters))
        serving = sum(voter.serves_api for voter in self.voters)
        zones = tuple(voter.zone for voter in self.voters)
        return Step(action, text, index, quorum, serving, zones, member)

    def add(self, action: Action, text: str, index: int, member: Member | None = None) -> None:
        if (action, index) not in self.done:
            self.steps.append(self.step(action, text, index, member))

    def join(self, index: int, swap: Swap) -> None:
        if not (new := swap.new):
            return
        member = self.intent.newcomer(new, self.cluster.etcd)
        if voter := self._voter_with(member.id if member else None):
            if new.stage is not Stage.JOINED:
                voter.serves_api = voter.healthy
                self.add(Action.JOIN, f"Finish joining {new.label}", index)
            return
        self.voters.append(_Voter(new.label, True, True, new.zone, is_new=True))
        if new.host:
            self.add(Action.JOIN, f"Join {new.label} as a learner, promote it when in sync", index)
        else:
            self.add(Action.JOIN, "Print a join command, wait for the new node", index)

    def leave(self, index: int, old: Departure) -> None:
        member, node = self.cluster.etcd.member(old.member_id), self.cluster.node(old.node_uid)
        swap, voter = self.intent.swaps[index], self._voter_with(old.member_id)
        facts = self.survey.departing_host(old)
        is_alive = bool(member and not member.is_dead)
        is_installed = bool(facts and (facts.leftovers or facts.runs_job))
        # A machine that answers may be a reinstalled one, which only an examination shows.
        is_unexamined = isinstance(self.survey.report(old.address), HostFailure)
        is_running = bool(node and node.ready and (is_alive or (node.is_up and is_unexamined)))
        was_drained = old.member_id is not None and not member
        is_rival = old.was_rival or self.cluster.etcd.has_rival_at(old.address)
        if any(_has_taken_over(s, old) for s in self.intent.swaps) and not member:
            is_installed = False  # what is on the host now belongs to the newcomer

        if is_rival and is_installed:
            # First of all: its API server answers through the same endpoint, with other data.
            self.add(Action.STOP, f"Stop {old.name}'s controllers and API server", index)
        elif node and not was_drained and (is_installed or is_running):
            self.add(Action.DRAIN, f"Drain {old.name}", index)
        if voter and voter is self.leader:
            self._hand_over(index, voter)
        if voter:
            voter.serves_api = False
        if is_alive and (is_installed or (node and API_SERVER in node.pods)):
            self.add(Action.STOP, f"Stop {old.name}'s controllers and API server", index)
        if member:
            self.voters = [other for other in self.voters if other is not voter]
            self.add(Action.REMOVE_MEMBER, f"Remove member {member.hex_id}", index)
        by_hand = self.survey.report(old.address) == NO_ACCESS and not swap.in_place
        if is_installed or (by_hand and is_running):
            self.add(Action.ERASE, f"Reset {old.name}", index)
        if node:
            self.add(Action.DELETE_NODE, f"Delete Node {node.name}", index)

    def _hand_over(self, index: int, leader: _Voter) -> None:
        def stays(voter: _Voter) -> bool:
            return not (voter.member and self.intent.is_leaving(voter.member))

        def merit(voter: _Voter) -> tuple[bool, bool, bool]:
            return stays(voter), voter.is_new, voter.serves_api

        heirs = [voter for voter in self.voters if voter.healthy and voter is not leader]
        if heirs:
            self.leader = heir = max(sorted(heirs, key=lambda voter: voter.name), key=merit)
            text = f"Move leadership from {leader.name} to {heir.name}"
            self.add(Action.MOVE_LEADER, text, index, heir.member)


def _has_taken_over(swap: Swap, old: Departure) -> bool:
    new = swap.new
    return bool(new and new.stage is not Stage.PLANNED and new.address == old.address)


def snapshot_bytes(survey: Survey) -> int:
    """Free space that a host needs. etcd may share the disk, and must be able to grow."""
    largest = max((member.db_size or 0 for member in survey.cluster.etcd.members), default=0)
    return 2 * largest + SNAPSHOT_HEADROOM


def snapshot_keeper(survey: Survey, intent: Intent, but: str = "") -> Seat | None:
    def has_room(seat: Seat) -> bool:
        facts = survey.seat_host(seat)
        return bool(facts and facts.free_bytes >= snapshot_bytes(survey))

    def cost(seat: Seat) -> tuple[bool, bool]:
        assert seat.member is not None
        return intent.is_leaving(seat.member), seat.member.id == survey.cluster.etcd.leader

    seats = [s for s in survey.cluster.seats if s.is_healthy_voter and s.address != but]
    return min(filter(has_room, seats), key=cost, default=None)


def _snapshot_step(survey: Survey, intent: Intent) -> Step:
    keeper = snapshot_keeper(survey, intent)
    text = f"Save a snapshot on {keeper.name}" if keeper else "Save a snapshot"
    member = keeper.member if keeper else None
    return _Planner(survey, intent, ()).step(Action.SNAPSHOT, text, 0, member)


def _reason(survey: Survey, intent: Intent) -> str:
    if len(intent.swaps) > 1:
        return "Dead members leave first, and the leader last." if intent.departures else ""
    swap, etcd = intent.swaps[0], survey.cluster.etcd
    if not swap.old:
        return ""
    name, member = swap.old.name, etcd.member(swap.old.member_id)
    if not member:
        state = "has no etcd member"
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
    joins_first = member and not member.is_dead and not member.is_learner
    return f"{name} {state}, so {f'{swap.new.label} joins' if joins_first else 'it leaves'} first."


def plan_handover(survey: Survey, heir: Member) -> Plan:
    cluster = survey.cluster
    leader = cluster.etcd.member(cluster.etcd.leader)
    source = f" from {cluster.name_of(leader)}" if leader else ""
    text = f"Move leadership{source} to {cluster.name_of(heir)}"
    serving = sum(seat.serves_api for seat in cluster.seats)
    zones = tuple(cluster.voter_zones)
    return Plan((Step(Action.MOVE_LEADER, text, 0, cluster.quorum, serving, zones, heir),))
