"""Steps, each with the state that it leaves."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.quorum import Quorum


class Action(StrEnum):
    SNAPSHOT = "snapshot"
    PREFLIGHT = "preflight"
    JOIN = "join"
    HOOK_JOINED = "hook-joined"
    HOOK_RETIRING = "hook-retiring"
    DRAIN = "drain"
    MOVE_LEADER = "move-leader"
    STOP = "stop"
    REMOVE_MEMBER = "remove-member"
    ERASE = "erase"
    DELETE_NODE = "delete-node"
    UNDO_JOIN = "undo-join"
    RESTART = "restart"
    FORGET = "forget"
    CERTIFY = "certify"
    REPOINT = "repoint"
    CONFIGURE = "configure"
    JOIN_NODE = "join-node"
    REPOINT_SERVERS = "repoint-servers"
    UNINSTALL = "uninstall"
    COMPACT = "compact"
    DEFRAGMENT = "defragment"
    DISARM = "disarm"
    SALVAGE = "salvage"
    SALVAGE_EVENTS = "salvage-events"
    STAGE = "stage"
    HALT = "halt"
    FENCE = "fence"
    SWAP = "swap"
    START = "start"
    AWAIT_API = "await-api"


# The planner sees for itself whether the other steps have taken effect.
UNOBSERVABLE = (
    Action.SNAPSHOT,
    Action.PREFLIGHT,
    Action.HOOK_RETIRING,
    Action.DRAIN,
    Action.STOP,
    Action.ERASE,
    Action.UNINSTALL,
)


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
    # It changes the events cluster, and its quorum is that cluster's.
    is_events: bool = False

    @property
    def key(self) -> tuple[Action, int]:
        return self.action, ~self.swap if self.is_events else self.swap


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    reason: str = ""

    def having(self, *actions: Action) -> list[Step]:
        return [step for step in self.steps if step.action in actions]

    def part(self, *, is_events: bool) -> "Plan":
        return Plan(tuple(step for step in self.steps if step.is_events == is_events), self.reason)

    @property
    def is_only_a_snapshot(self) -> bool:
        return [step.action for step in self.steps] == [Action.SNAPSHOT]

    def follows(self, earlier: "Plan") -> bool:
        """Whether this is the earlier plan, or its rest. Handovers depend on elections."""

        def course(steps: tuple[Step, ...]) -> list[tuple[Action, int]]:
            return [step.key for step in steps if step.action is not Action.MOVE_LEADER]

        return course(self.steps) in (course(earlier.steps), course(earlier.steps[1:]))


Done = Collection[tuple[Action, int]]
SNAPSHOT_KEY = (Action.SNAPSHOT, 0)


def standing_step(cluster: Cluster, action: Action, text: str, index: int = 0) -> Step:
    """One that leaves the membership as it is."""
    serving = sum(seat.serves_api for seat in cluster.seats)
    return Step(action, text, index, cluster.quorum, serving, tuple(cluster.voter_zones))
