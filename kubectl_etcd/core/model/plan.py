"""A plan: steps, each of which says who is down while it runs, and what it leaves."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum
from typing import ClassVar, TypeVar

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.safety.quorum import Quorum


class Action(StrEnum):
    """The names of steps in JSON, which are part of the interface."""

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


Key = tuple[Action, Hashable, bool]
# The steps of this run that have finished, and leave no trace to observe.
Done = Collection[Key]


@dataclass(frozen=True)
class State:
    quorum: Quorum
    api_servers: int = 0
    # Each voter's.
    zones: tuple[str | None, ...] = ()

    @classmethod
    def of(cls, cluster: Cluster) -> "State":
        serving = sum(cp_node.serves_api for cp_node in cluster.cp_nodes)
        return cls(cluster.quorum, serving, tuple(cluster.voter_zones))


@dataclass(frozen=True)
class Step:
    action: ClassVar[Action]
    # The next observation shows whether it has taken effect. Any other step is done once in a run.
    is_observable: ClassVar[bool] = False
    # It may be tried again after a host, the API or etcd has failed to answer in its middle.
    is_repeatable: ClassVar[bool] = False
    # It leaves the cluster as it was, so there is nothing yet to continue or to drop.
    is_harmless: ClassVar[bool] = False
    # Whether and when it is needed depends on elections or sizes, which change all the time.
    may_move: ClassVar[bool] = False

    text: str
    after: State
    _: KW_ONLY
    # It changes the events cluster, and `after` has that cluster's quorum.
    is_events: bool = False

    @property
    def subject(self) -> Hashable:
        """What tells it from other steps of its action."""
        return None

    @property
    def key(self) -> Key:
        return self.key_for(self.subject, is_events=self.is_events)

    @classmethod
    def key_for(cls, subject: Hashable = None, *, is_events: bool = False) -> Key:
        return cls.action, subject, is_events

    @property
    def removes(self) -> tuple[str, ...]:
        """The members that are gone afterwards."""
        return ()

    @property
    def stalls(self) -> tuple[str, ...]:
        """The healthy voters that serve nothing while it runs, and come back by themselves."""
        return ()

    @property
    def meanwhile(self) -> Quorum:
        """The least that is left at any moment of the step."""
        after = self.after.quorum
        return replace(after, healthy=after.healthy - len(self.stalls))

    def covers(self, later: "Step") -> bool:
        """Whether someone who has agreed to this step has agreed to that one."""
        return later.key == self.key


S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    reason: str = ""

    def having(self, *kinds: type[S]) -> list[S]:
        return [step for step in self.steps if isinstance(step, kinds)]

    def has(self, *kinds: type[Step]) -> bool:
        return any(isinstance(step, kinds) for step in self.steps)

    def before(self, step: Step) -> "Plan":
        return Plan(self.steps[: self.steps.index(step)])

    def part(self, *, is_events: bool) -> "Plan":
        return Plan(tuple(step for step in self.steps if step.is_events == is_events), self.reason)

    def without(self, done: Done) -> "Plan":
        return Plan(tuple(step for step in self.steps if step.key not in done), self.reason)

    def beyond(self, shown: Iterable[Step]) -> list[Step]:
        """The steps that nobody has agreed to."""
        known = list(shown)
        return [step for step in self.steps if not any(other.covers(step) for other in known)]

    @property
    def is_only_a_snapshot(self) -> bool:
        return [step.action for step in self.steps] == [Action.SNAPSHOT]

    def follows(self, earlier: "Plan") -> bool:
        """Whether this is the earlier plan, or its rest."""

        def course(steps: tuple[Step, ...]) -> list[Key]:
            return [step.key for step in steps if not step.may_move]

        return course(self.steps) in (course(earlier.steps), course(earlier.steps[1:]))
