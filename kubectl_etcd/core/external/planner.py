"""The steps that remain, from what is observed now."""

from dataclasses import dataclass, field

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.intent import Arrival, Departure, Intent, Role, Stage, Swap
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.plan import SNAPSHOT_KEY, Action, Done, Plan, Step
from kubectl_etcd.core.planner import has_taken_over, reason_for, snapshot_step, with_preflight
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.voters import Voters


def make_plan(survey: Survey, intent: Intent, done: Done = (), *, has_hook: bool = False) -> Plan:
    cluster, planner = survey.cluster, _Planner(survey, intent, done, has_hook)

    def is_alive(swap: Swap) -> bool:
        """A host whose member is dead leaves first, even if its API server runs."""
        member = cluster.etcd.member(swap.old.member_id) if swap.old else None
        if member:
            return not member.is_dead and not member.is_learner
        return bool(swap.old and swap.old.member_id is None and cluster.is_alive(swap.old))

    def turn(item: tuple[int, Swap]) -> tuple[bool, bool, bool]:
        old, new = item[1].old, item[1].new
        leads = bool(old and old.member_id == cluster.etcd.leader)
        return not new or new.stage is Stage.PLANNED, is_alive(item[1]), leads

    for index, swap in enumerate(intent.swaps):
        if swap.old and not is_alive(swap):
            planner.leave(index, swap.old)
    for index, swap in sorted(enumerate(intent.swaps), key=turn):
        if not swap.in_place:
            planner.join(index, swap)
        if swap.old and is_alive(swap):
            planner.repoint(index, swap.old)
            planner.leave(index, swap.old)
        if swap.in_place:
            planner.join(index, swap)
    planner.repoint(len(intent.swaps) - 1, None)

    steps = planner.steps
    changes = (s for s in steps if s.action in (Action.JOIN, Action.REMOVE_MEMBER))
    if any(not step.is_events for step in changes) and SNAPSHOT_KEY not in done:
        steps.insert(0, snapshot_step(survey, intent))
    has_member = any(old.member_id for old in intent.departures)
    reason = reason_for(survey, intent) if has_member else ""
    return Plan(with_preflight(survey, intent, steps, done), reason)


def about_to_leave(cluster: Cluster, swap: Swap) -> Departure | None:
    """Whom a repointing leaves out of the lists."""
    return swap.old if swap.old and cluster.is_alive(swap.old) else None


def joins_events(cluster: Cluster) -> bool:
    """An events cluster on hosts of its own is not a new member's business."""
    events = cluster.events.members if cluster.events else ()
    hosts = {address for member in cluster.etcd.members for address in member.all_addresses}
    return any(hosts & set(member.all_addresses) for member in events)


@dataclass
class _Planner:
    survey: Survey
    intent: Intent
    done: Done
    has_hook: bool
    steps: list[Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cluster = cluster = self.survey.cluster
        self.rafts = [Voters(cluster, self.intent)]
        if view := cluster.of_events:
            self.rafts.append(Voters(view, self.intent.of_events(view.etcd), is_events=True))
        self.serving = {seat.name for seat in cluster.seats if seat.serves_api}
        # Whether the lists are out of date for what is planned, and whether any step mends them.
        self.is_outdated = self.has_repointed = self.drops_a_voter = False

    def add(
        self,
        action: Action,
        text: str,
        index: int,
        raft: Voters | None = None,
        member: Member | None = None,
    ) -> None:
        raft = raft or self.rafts[0]
        text += " (events)" * raft.is_events
        after = raft.quorum, len(self.serving), raft.zones
        step = Step(action, text, index, *after, member, raft.is_events)
        if step.key not in self.done:
            self.steps.append(step)

    def repoint(self, index: int, old: Departure | None) -> None:
        leaves = bool(
            old and old.member_id is not None and servers.is_listed(self.cluster, old.address)
        )
        is_seen = bool(servers.pending(self.cluster, self.intent.departures, old))
        was_left_out = any(step.key == (Action.REPOINT_SERVERS, index) for step in self.steps)
        # A member that has been left out already still votes, and must not be put back.
        is_seen = is_seen and (leaves or not self.drops_a_voter)
        if self.is_outdated or (
            is_seen and (not self.has_repointed or (leaves and not was_left_out))
        ):
            without = f", without {old.name}" if old and old.member_id else ""
            text = f"Give each API server in turn the new list of members{without}"
            self.add(Action.REPOINT_SERVERS, text, index)
            self.is_outdated, self.has_repointed = False, True

    def join(self, index: int, swap: Swap) -> None:
        if not (new := swap.new):
            return
        for raft in self.rafts if Role.ETCD in new.roles else ():
            if not raft.is_events or joins_events(self.cluster):
                self._join_member(index, new, raft)
        if Role.CONTROL_PLANE in new.roles and new.stage is not Stage.JOINED:
            # kubeadm asks every listed member, and gives the new API server that list.
            self.repoint(index, None if swap.in_place else about_to_leave(self.cluster, swap))
            self.serving.add(new.label)
            self.add(Action.JOIN_NODE, f"Join {new.label} to the control plane", index)
        if self.has_hook and not new.is_announced:
            self.add(Action.HOOK_JOINED, f"Run the hook: {new.label} has joined", index)

    def _join_member(self, index: int, new: Arrival, raft: Voters) -> None:
        member = raft.intent.newcomer(new, raft.etcd)
        if not raft.find(member):
            raft.admit(new, serves_api=False)
            text = f"Set up {new.member_name} on {new.label} as a learner, then promote it"
            self.add(Action.JOIN, text, index, raft)
            self.is_outdated |= servers.names_members(self.cluster)

    def leave(self, index: int, old: Departure) -> None:
        cluster, facts = self.cluster, self.survey.departing_host(old)
        node, is_alive = cluster.node(old.node_uid), cluster.is_alive(old)
        member = cluster.etcd.member(old.member_id)
        if any(has_taken_over(swap, old) for swap in self.intent.swaps):
            facts = None  # what is on the host now belongs to the newcomer
        # A host that was removed while it was dead has no Node, and may still run an API server.
        is_stray = (
            facts and old.is_stray and not old.keeps and facts.as_node.ca_pins & cluster.ca_pins
        )
        has_node = bool(
            facts and (old.node_uid or is_stray) and (facts.node_leftovers or facts.runs_job)
        )
        has_member = facts and old.keeps is not Role.ETCD and self.survey.has_own_member(facts)
        serves = bool(node and node.api_is_ready)
        has_begun = old.member_id is not None and not member and not serves

        if self.has_hook and not has_begun and (member or node or has_node):
            self.add(Action.HOOK_RETIRING, f"Run the hook: {old.name} is retiring", index)
        if node and not has_begun and (has_node or is_alive):
            self.add(Action.DRAIN, f"Drain {old.name}", index)
        self.serving -= {node.name} if node else set()
        if node and not has_begun and (has_node or serves):
            self.add(Action.STOP, f"Stop {old.name}'s controllers and API server", index)
        for raft in self.rafts:
            self._remove_member(index, raft)
        if has_node:
            self.add(Action.ERASE, f"Reset {old.name}'s control plane", index)
        if node:
            self.add(Action.DELETE_NODE, f"Delete Node {node.name}", index)
        if has_member:
            self.add(Action.UNINSTALL, f"Take etcd and its data off {old.name}", index)

    def _remove_member(self, index: int, raft: Voters) -> None:
        old = raft.intent.swaps[index].old
        if not old or not (member := raft.etcd.member(old.member_id)):
            return
        voter = raft.find(member)
        if handover := raft.hand_over(voter):
            self.add(Action.MOVE_LEADER, handover[0], index, raft, handover[1])
        raft.drop(voter)
        self.add(Action.REMOVE_MEMBER, f"Remove member {member.hex_id}", index, raft)
        self.drops_a_voter |= not member.is_dead and not member.is_learner
        if member.is_dead and not member.is_learner:
            self.is_outdated |= servers.is_listed(self.cluster, old.address)
