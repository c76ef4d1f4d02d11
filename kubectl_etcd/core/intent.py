"""What the operator asked for, pinned to identities so that any later run can continue it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from kubectl_etcd.core.addresses import canonical, host_of
from kubectl_etcd.core.marks import Marks
from kubectl_etcd.core.members import Etcd, Member
from kubectl_etcd.core.nodes import KubeadmConfig
from kubectl_etcd.core.settings.model import Carried


class Role(StrEnum):
    ETCD = "etcd"
    CONTROL_PLANE = "control-plane"


@dataclass(frozen=True)
class Departure:
    name: str
    address: str
    data_dir: str
    member_id: int | None = None
    member_name: str = ""
    node_uid: str | None = None
    machine_id: str | None = None
    was_cordoned: bool = False
    # It has answered as another etcd cluster, or its past is not known. Its data is kept.
    was_rival: bool = False
    # Set as the operation ends, for a host that could not be reset.
    is_unerased: bool = False
    # With external etcd: its member of the events cluster, and the role that the host keeps.
    events_member_id: int | None = None
    keeps: Role | None = None

    @property
    def is_stray(self) -> bool:
        return self.member_id is None and not self.node_uid

    def answers_to(self, target: str) -> bool:
        return (
            canonical(target) in filter(None, (canonical(self.name), canonical(self.member_name)))
            or host_of(target) == self.address
            or is_id(target, self.member_id)
        )


class Stage(StrEnum):
    PLANNED = "planned"
    # From here on, whatever kubeadm left on the host is this operation's own.
    STARTED = "started"
    JOINED = "joined"


@dataclass(frozen=True)
class Arrival:
    """With no host, the operator runs the join, and name and address are learnt afterwards."""

    host: str | None
    name: str = ""
    address: str = ""
    machine_id: str | None = None
    zone: str | None = None
    stage: Stage = Stage.PLANNED
    # The old Node's, which may be gone by the time of the join.
    marks: Marks | None = None
    # The operator's hook has been told of it.
    is_announced: bool = False
    # With external etcd.
    roles: tuple[Role, ...] = tuple(Role)
    member_name: str = ""
    # None if no host could be read, or an earlier release began the operation.
    carried: Carried | None = None

    @property
    def label(self) -> str:
        return self.name or self.host or "the new node"

    def data_dir(self, config: KubeadmConfig) -> str:
        return (self.carried and self.carried.data_dir) or config.data_dir


@dataclass(frozen=True)
class Swap:
    old: Departure | None = None
    new: Arrival | None = None
    in_place: bool = False


@dataclass(frozen=True)
class Intent:
    id: str
    # The words after `kubectl etcd` that continue it.
    words: tuple[str, ...]
    cluster_id: int
    swaps: tuple[Swap, ...]
    # Any other member came with this operation.
    prior_members: tuple[int, ...]
    survived_any_zone: bool
    started_by: str
    started_at: datetime
    finished_at: datetime | None = None
    is_external: bool = False
    # The one that the operator picked.
    role: Role | None = None

    @property
    def departures(self) -> tuple[Departure, ...]:
        return tuple(swap.old for swap in self.swaps if swap.old)

    @property
    def arrivals(self) -> tuple[Arrival, ...]:
        return tuple(swap.new for swap in self.swaps if swap.new)

    @property
    def node_names(self) -> list[str]:
        olds = (old.name for old in self.departures if old.node_uid)
        news = (new.name for new in self.arrivals if new.name and Role.CONTROL_PLANE in new.roles)
        return list(dict.fromkeys((*olds, *news)))

    def is_leaving(self, member: Member) -> bool:
        return any(old.member_id == member.id for old in self.departures)

    def newcomer(self, arrival: Arrival, etcd: Etcd) -> Member | None:
        for member in etcd.members if Role.ETCD in arrival.roles else ():
            at_its_address = arrival.address in member.addresses or not arrival.address
            if at_its_address and member.id not in self.prior_members:
                return member
        return None

    def brought(self, member: Member, etcd: Etcd) -> bool:
        return any(self.newcomer(arrival, etcd) == member for arrival in self.arrivals)

    def with_arrival(self, index: int, arrival: Arrival) -> "Intent":
        swaps = list(self.swaps)
        swaps[index] = replace(swaps[index], new=arrival)
        return replace(self, swaps=tuple(swaps))

    def with_departures(self, change: Callable[[Departure], Departure]) -> "Intent":
        swaps = (replace(swap, old=swap.old and change(swap.old)) for swap in self.swaps)
        return replace(self, swaps=tuple(swaps))

    def finished(self, now: datetime) -> "Intent":
        """Without what only its joins needed, so that every release can read its record."""

        def bare(new: Arrival) -> Arrival:
            return replace(
                new, carried=None, marks=new.marks and replace(new.marks, annotations={})
            )

        swaps = (replace(swap, new=swap.new and bare(swap.new)) for swap in self.swaps)
        return replace(self, swaps=tuple(swaps), finished_at=now)

    def of_events(self, events: Etcd) -> "Intent":
        """As if the events cluster were the only one."""
        own = self.with_departures(lambda old: replace(old, member_id=old.events_member_id))
        return replace(own, cluster_id=events.cluster_id)

    def noting_rivals(self, etcd: Etcd) -> "Intent":
        return self.with_departures(
            lambda old: replace(old, was_rival=old.was_rival or etcd.has_rival_at(old.address))
        )


@dataclass(frozen=True)
class Wish:
    """One swap, in the operator's words."""

    target: str | None = None
    joins: bool = False
    host: str | None = None
    in_place: bool = False

    def is_met_by(self, swap: Swap) -> bool:
        if (bool(self.target), self.joins, self.in_place) != (
            bool(swap.old),
            bool(swap.new),
            swap.in_place,
        ):
            return False
        if self.target and swap.old and not swap.old.answers_to(self.target):
            return False
        if not swap.new or self.in_place:
            return True
        if self.host and swap.new.host:
            # Another workstation may log in as another user, or know the host by its address.
            names = (swap.new.host.rpartition("@")[2], swap.new.name, swap.new.address)
            return self.host.rpartition("@")[2] in names
        return self.host == swap.new.host


@dataclass(frozen=True)
class Request:
    words: tuple[str, ...]
    wishes: tuple[Wish, ...]
    # By host. "" stands for the only one.
    zones: Mapping[str, str] = field(default_factory=dict)
    addresses: Mapping[str, str] = field(default_factory=dict)
    role: Role | None = None

    def is_met_by(self, intent: Intent) -> bool:
        return (self.role, len(self.wishes)) == (intent.role, len(intent.swaps)) and all(
            any(wish.is_met_by(swap) for swap in intent.swaps) for wish in self.wishes
        )


def is_id(text: str, member_id: int | None) -> bool:
    return member_id is not None and text.lower().lstrip("0") == f"{member_id:x}"
