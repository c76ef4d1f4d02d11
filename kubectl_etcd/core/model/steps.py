"""The steps that several commands plan, or that shared guards judge. `steps/` performs them."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubectl_etcd.core import advice
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import NOSPACE, Alarm, Member
from kubectl_etcd.core.model.plan import Action, State, Step
from kubectl_etcd.core.words import listed


@dataclass(frozen=True)
class SaveSnapshot(Step):
    action = Action.SNAPSHOT
    is_harmless = is_repeatable = True
    # None if no host can keep one, which a guard refuses.
    member: Member | None

    @classmethod
    def on(cls, cluster: Cluster, member: Member | None) -> "SaveSnapshot":
        where = f" on {cluster.name_of(member)}" if member else ""
        return cls(f"Save a snapshot{where}", State.of(cluster), member)


@dataclass(frozen=True)
class MoveLeader(Step):
    action = Action.MOVE_LEADER
    is_observable = is_repeatable = may_move = True
    leader: str
    # None until it has joined.
    to: Member | None

    @property
    def subject(self) -> str:
        return self.leader

    @classmethod
    def within(cls, cluster: Cluster, to: Member) -> "MoveLeader":
        leader = cluster.etcd.member(cluster.etcd.leader)
        name = cluster.name_of(leader) if leader else ""
        text = f"Move leadership{f' from {name}' if name else ''} to {cluster.name_of(to)}"
        return cls(text, State.of(cluster), name, to)


@dataclass(frozen=True)
class Disarm(Step):
    action = Action.DISARM
    alarms: tuple[Alarm, ...]

    @classmethod
    def of(cls, cluster: Cluster, alarms: Sequence[Alarm]) -> "Disarm":
        parts = (
            f"{kind} of {listed(advice.raiser(cluster, a) for a in alarms if a.kind == kind)}"
            for kind in dict.fromkeys(alarm.kind for alarm in alarms)
        )
        return cls(f"Disarm {', and '.join(parts)}", State.of(cluster), tuple(alarms))

    def covers(self, later: Step) -> bool:
        """While a database is full, one member after another raises NOSPACE."""
        if not isinstance(later, Disarm) or later.key != self.key:
            return False
        kinds = {alarm.kind for alarm in self.alarms} & {NOSPACE}
        return all(alarm in self.alarms or alarm.kind in kinds for alarm in later.alarms)


@dataclass(frozen=True)
class Preflight(Step):
    action = Action.PREFLIGHT
    is_harmless = is_repeatable = True
    # Of the intent's replacements.
    indexes: tuple[int, ...]


@dataclass(frozen=True)
class NodeStep(Step):
    """It names its node by a place in the intent, which the record updates as the run goes on."""

    is_repeatable = True
    index: int

    @property
    def subject(self) -> int:
        return self.index


class ArrivalStep(NodeStep):
    is_observable = True


class Join(ArrivalStep):
    """A new member: with its node where etcd is stacked, and alone where it is external."""

    action = Action.JOIN


class JoinNode(ArrivalStep):
    """A new control-plane node of an external etcd."""

    action = Action.JOIN_NODE


class HookJoined(ArrivalStep):
    action = Action.HOOK_JOINED


class DepartureStep(NodeStep):
    pass


class HookRetiring(DepartureStep):
    action = Action.HOOK_RETIRING


class Drain(DepartureStep):
    action = Action.DRAIN


class RepointServers(DepartureStep):
    action = Action.REPOINT_SERVERS
    is_observable = True


class Stop(DepartureStep):
    """The controllers and the API server. Its etcd runs until the member is removed."""

    action = Action.STOP


@dataclass(frozen=True)
class RemoveMember(DepartureStep):
    action = Action.REMOVE_MEMBER
    is_observable = True
    member: Member
    name: str

    @property
    def removes(self) -> tuple[str, ...]:
        return (self.name,)


class Erase(DepartureStep):
    action = Action.ERASE


class DeleteNode(DepartureStep):
    action = Action.DELETE_NODE
    is_observable = True


class Uninstall(DepartureStep):
    """An external member and its data."""

    action = Action.UNINSTALL
