"""The plan where etcd is external."""

from dataclasses import dataclass, field

from kubectl_etcd.commands.membership.plan.common import has_taken_over, reason_for, with_checks
from kubectl_etcd.commands.membership.plan.voters import Voters
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.external.pattern import joins_events
from kubectl_etcd.core.external.servers import about_to_leave
from kubectl_etcd.core.model.intent import Arrival, Departure, Intent, Replacement, Role, Stage
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Done, Plan, Step
from kubectl_etcd.core.model.steps import (
    DeleteNode,
    Drain,
    Erase,
    HookJoined,
    HookRetiring,
    Join,
    JoinNode,
    NodeStep,
    RepointServers,
    Stop,
    Uninstall,
)


def make_plan(observation: Observation, intent: Intent, done: Done, *, has_hook: bool) -> Plan:
    cluster, planner = observation.cluster, _Planner(observation, intent, has_hook)

    def is_alive(replacement: Replacement) -> bool:
        """A host whose member is dead leaves first, even if its API server runs."""
        member = cluster.etcd.member(replacement.old.member_id) if replacement.old else None
        if member:
            return not member.is_dead and not member.is_learner
        return bool(
            replacement.old
            and replacement.old.member_id is None
            and cluster.is_alive(replacement.old)
        )

    def turn(item: tuple[int, Replacement]) -> tuple[bool, bool, bool]:
        old, new = item[1].old, item[1].new
        leads = bool(old and old.member_id == cluster.etcd.leader)
        return not new or new.stage is Stage.PLANNED, is_alive(item[1]), leads

    for index, replacement in enumerate(intent.replacements):
        if replacement.old and not is_alive(replacement):
            planner.leave(index, replacement.old)
    for index, replacement in sorted(enumerate(intent.replacements), key=turn):
        if not replacement.in_place:
            planner.join(index, replacement)
        if replacement.old and is_alive(replacement):
            planner.repoint(index, replacement.old)
            planner.leave(index, replacement.old)
        if replacement.in_place:
            planner.join(index, replacement)
    planner.repoint(len(intent.replacements) - 1, None)

    has_member = any(old.member_id for old in intent.departures)
    reason = reason_for(observation, intent) if has_member else ""
    return Plan(with_checks(observation, intent, planner.steps, done), reason)


@dataclass
class _Planner:
    observation: Observation
    intent: Intent
    has_hook: bool
    steps: list[Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cluster = cluster = self.observation.cluster
        self.rafts = [Voters(cluster, self.intent)]
        if view := cluster.of_events:
            self.rafts.append(Voters(view, self.intent.of_events(view.etcd), is_events=True))
        self.serving = {cp_node.name for cp_node in cluster.cp_nodes if cp_node.serves_api}
        # Whether the lists are out of date for what is planned, and whether any step fixes them.
        self.is_outdated = self.has_repointed = self.drops_a_voter = False

    def add(self, kind: type[NodeStep], text: str, index: int, raft: Voters | None = None) -> None:
        raft = raft or self.rafts[0]
        after = raft.state(len(self.serving))
        self.steps.append(kind(text + raft.suffix, after, index, is_events=raft.is_events))

    def repoint(self, index: int, old: Departure | None) -> None:
        leaves = bool(
            old and old.member_id is not None and servers.is_listed(self.cluster, old.address)
        )
        is_seen = bool(servers.pending(self.cluster, self.intent.departures, old))
        was_left_out = any(step.key == RepointServers.key_for(index) for step in self.steps)
        # A member that has been left out already still votes, and must not be put back.
        is_seen = is_seen and (leaves or not self.drops_a_voter)
        if self.is_outdated or (
            is_seen and (not self.has_repointed or (leaves and not was_left_out))
        ):
            without = f", without {old.name}" if old and old.member_id else ""
            text = f"Give each API server in turn the new list of members{without}"
            self.add(RepointServers, text, index)
            self.is_outdated, self.has_repointed = False, True

    def join(self, index: int, replacement: Replacement) -> None:
        if not (new := replacement.new):
            return
        for raft in self.rafts if Role.ETCD in new.roles else ():
            if not raft.is_events or joins_events(self.cluster):
                self._join_member(index, new, raft)
        if Role.CONTROL_PLANE in new.roles and new.stage is not Stage.JOINED:
            # kubeadm asks every listed member, and gives the new API server that list.
            self.repoint(
                index, None if replacement.in_place else about_to_leave(self.cluster, replacement)
            )
            self.serving.add(new.label)
            self.add(JoinNode, f"Join {new.label} to the control plane", index)
        if self.has_hook and not new.is_announced:
            self.add(HookJoined, f"Run the hook: {new.label} has joined", index)

    def _join_member(self, index: int, new: Arrival, raft: Voters) -> None:
        member = raft.intent.newcomer(new, raft.etcd)
        if not raft.find(member):
            raft.admit(new, serves_api=False)
            text = f"Set up {new.member_name} on {new.label} as a learner, then promote it"
            self.add(Join, text, index, raft)
            self.is_outdated |= servers.names_members(self.cluster)

    def leave(self, index: int, old: Departure) -> None:
        cluster, facts = self.cluster, self.observation.departing_host(old)
        node, is_alive = cluster.node(old.node_uid), cluster.is_alive(old)
        member = cluster.etcd.member(old.member_id)
        if any(has_taken_over(replacement, old) for replacement in self.intent.replacements):
            facts = None  # what is on the host now belongs to the newcomer
        # A host that was removed while it was dead has no Node, and may still run an API server.
        is_stray = (
            facts and old.is_stray and not old.keeps and facts.as_node.ca_pins & cluster.ca_pins
        )
        has_node = bool(
            facts and (old.node_uid or is_stray) and (facts.node_leftovers or facts.runs_job)
        )
        has_member = facts and old.keeps is not Role.ETCD and self.observation.has_own_member(facts)
        serves = bool(node and node.api_is_ready)
        has_begun = old.member_id is not None and not member and not serves

        if self.has_hook and not has_begun and (member or node or has_node):
            self.add(HookRetiring, f"Run the hook: {old.name} is retiring", index)
        if node and not has_begun and (has_node or is_alive):
            self.add(Drain, f"Drain {old.name}", index)
        self.serving -= {node.name} if node else set()
        if node and not has_begun and (has_node or serves):
            self.add(Stop, f"Stop {old.name}'s controllers and API server", index)
        for raft in self.rafts:
            self._remove_member(index, raft)
        if has_node:
            self.add(Erase, f"Reset {old.name}'s control plane", index)
        if node:
            self.add(DeleteNode, f"Delete Node {node.name}", index)
        if has_member:
            self.add(Uninstall, f"Take etcd and its data off {old.name}", index)

    def _remove_member(self, index: int, raft: Voters) -> None:
        old = raft.intent.replacements[index].old
        if not old or not (member := raft.etcd.member(old.member_id)):
            return
        self.steps += raft.hand_over(raft.find(member), len(self.serving))
        self.steps.append(raft.remove(member, index, len(self.serving)))
        self.drops_a_voter |= not member.is_dead and not member.is_learner
        if member.is_dead and not member.is_learner:
            self.is_outdated |= servers.is_listed(self.cluster, old.address)
