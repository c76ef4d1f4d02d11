"""The plan where etcd is stacked."""

from dataclasses import dataclass, field

from kubectl_etcd.commands.membership.plan.common import has_taken_over, reason_for, with_checks
from kubectl_etcd.commands.membership.plan.voters import Voters
from kubectl_etcd.core.model.hosts import NO_ACCESS, UNTRIED, HostFailure
from kubectl_etcd.core.model.intent import Departure, Intent, Replacement, Stage
from kubectl_etcd.core.model.nodes import API_SERVER
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Done, Plan, Step
from kubectl_etcd.core.model.steps import (
    DeleteNode,
    Drain,
    Erase,
    HookJoined,
    HookRetiring,
    Join,
    NodeStep,
    Stop,
)


def make_plan(observation: Observation, intent: Intent, done: Done, *, has_hook: bool) -> Plan:
    etcd = observation.cluster.etcd
    planner = _Planner(observation, intent, has_hook)
    numbered = list(enumerate(intent.replacements))

    def is_voting(replacement: Replacement) -> bool:
        member = etcd.member(replacement.old.member_id) if replacement.old else None
        return bool(member and not member.is_dead and not member.is_learner)

    def leads(replacement: Replacement) -> bool:
        return bool(replacement.old and replacement.old.member_id == etcd.leader)

    def is_under_way(replacement: Replacement) -> bool:
        return bool(replacement.new and replacement.new.stage is not Stage.PLANNED)

    for index, replacement in numbered:
        if replacement.old and not is_voting(replacement):
            planner.leave(index, replacement.old)
    numbered.sort(key=lambda item: (not is_under_way(item[1]), is_voting(item[1]), leads(item[1])))
    for index, replacement in numbered:
        if not replacement.in_place:
            planner.join(index, replacement)
        if replacement.old and is_voting(replacement):
            planner.leave(index, replacement.old)
        if replacement.in_place:
            planner.join(index, replacement)

    return Plan(
        with_checks(observation, intent, planner.steps, done), reason_for(observation, intent)
    )


@dataclass
class _Planner:
    observation: Observation
    intent: Intent
    has_hook: bool
    steps: list[Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cluster = self.observation.cluster
        self.voters = Voters(self.cluster, self.intent)

    def add(self, kind: type[NodeStep], text: str, index: int) -> None:
        self.steps.append(kind(text, self.voters.state(), index))

    def join(self, index: int, replacement: Replacement) -> None:
        if not (new := replacement.new):
            return
        member = self.intent.newcomer(new, self.cluster.etcd)
        if not (voter := self.voters.find(member)):
            self.voters.admit(new, serves_api=True)
            by_plugin = f"Join {new.label} as a learner, promote it when in sync"
            by_operator = "Print a join command, wait for the new node"
            self.add(Join, by_plugin if new.host else by_operator, index)
        elif new.stage is not Stage.JOINED:
            voter.serves_api = voter.is_healthy
            text = f"Finish joining {new.label}"
            if new.stage is Stage.PLANNED and replacement.old:
                text = f"Let {new.label}, a voter already, succeed {replacement.old.name}"
            self.add(Join, text, index)
        if self.has_hook and not new.is_announced:
            self.add(HookJoined, f"Run the hook: {new.label} has joined", index)

    def leave(self, index: int, old: Departure) -> None:
        member, node = self.cluster.etcd.member(old.member_id), self.cluster.node(old.node_uid)
        replacement, voter = self.intent.replacements[index], self.voters.find(member)
        facts = self.observation.departing_host(old)
        is_alive = bool(member and not member.is_dead)
        is_installed = bool(facts and (facts.leftovers or facts.runs_job))
        # A machine that answers may be a reinstalled one, which only an examination shows.
        is_unexamined = isinstance(self.observation.report(old.address), HostFailure)
        is_running = bool(node and node.ready and (is_alive or (node.is_up and is_unexamined)))
        was_drained = old.member_id is not None and not member
        is_rival = old.was_rival or self.cluster.etcd.has_rival_at(old.address)
        if any(has_taken_over(s, old) for s in self.intent.replacements) and not member:
            is_installed = False  # what is on the host now belongs to the newcomer

        stop = f"Stop {old.name}'s controllers and API server"
        if facts and facts.floating_address:
            stop = f"Move {facts.floating_address} away. {stop}"

        if self.has_hook and not was_drained and (member or node or is_installed):
            self.add(HookRetiring, f"Run the hook: {old.name} is retiring", index)
        if is_rival and is_installed:
            # First of all: its API server answers through the same endpoint, with other data.
            self.add(Stop, stop, index)
        elif node and not was_drained and (is_installed or is_running):
            self.add(Drain, f"Drain {old.name}", index)
        self.steps += self.voters.hand_over(voter)
        if voter:
            voter.serves_api = False
        if is_alive and (is_installed or (node and API_SERVER in node.pods)):
            self.add(Stop, stop, index)
        if member:
            self.steps.append(self.voters.remove(member, index))
        by_hand = (
            self.observation.report(old.address) in (NO_ACCESS, UNTRIED)
            and not replacement.in_place
        )
        if is_installed or (by_hand and is_running):
            self.add(Erase, f"Reset {old.name}", index)
        if node:
            self.add(DeleteNode, f"Delete Node {node.name}", index)
