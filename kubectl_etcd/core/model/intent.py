"""What the operator asked for, pinned to identities so that any later run can continue it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from kubectl_etcd.core.model.addresses import canonical, host_of
from kubectl_etcd.core.model.members import Etcd, Member
from kubectl_etcd.core.model.node_metadata import NodeMetadata
from kubectl_etcd.core.model.nodes import KubeadmConfig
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
    node_metadata: NodeMetadata | None = None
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
class Replacement:
    old: Departure | None = None
    new: Arrival | None = None
    in_place: bool = False


@dataclass(frozen=True)
class Intent:
    id: str
    # The words after `kubectl etcd` that continue it.
    words: tuple[str, ...]
    cluster_id: int
    replacements: tuple[Replacement, ...]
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
        return tuple(replacement.old for replacement in self.replacements if replacement.old)

    @property
    def arrivals(self) -> tuple[Arrival, ...]:
        return tuple(replacement.new for replacement in self.replacements if replacement.new)

    @property
    def node_names(self) -> list[str]:
        olds = (old.name for old in self.departures if old.node_uid)
        news = (new.name for new in self.arrivals if new.name and Role.CONTROL_PLANE in new.roles)
        return list(dict.fromkeys((*olds, *news)))

    def departure(self, index: int) -> Departure:
        old = self.replacements[index].old
        assert old is not None
        return old

    def arrival(self, index: int) -> Arrival:
        new = self.replacements[index].new
        assert new is not None
        return new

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
        replacements = list(self.replacements)
        replacements[index] = replace(replacements[index], new=arrival)
        return replace(self, replacements=tuple(replacements))

    def with_departures(self, change: Callable[[Departure], Departure]) -> "Intent":
        replacements = (
            replace(replacement, old=replacement.old and change(replacement.old))
            for replacement in self.replacements
        )
        return replace(self, replacements=tuple(replacements))

    def finished(self, now: datetime) -> "Intent":
        """Without what only its joins needed, so that every release can read its record."""

        def bare(new: Arrival) -> Arrival:
            return replace(
                new,
                carried=None,
                node_metadata=new.node_metadata and replace(new.node_metadata, annotations={}),
            )

        replacements = (
            replace(replacement, new=replacement.new and bare(replacement.new))
            for replacement in self.replacements
        )
        return replace(self, replacements=tuple(replacements), finished_at=now)

    def of_events(self, events: Etcd) -> "Intent":
        """As if the events cluster were the only one."""
        own = self.with_departures(lambda old: replace(old, member_id=old.events_member_id))
        return replace(own, cluster_id=events.cluster_id)

    def noting_rivals(self, etcd: Etcd) -> "Intent":
        return self.with_departures(
            lambda old: replace(old, was_rival=old.was_rival or etcd.has_rival_at(old.address))
        )


@dataclass(frozen=True)
class NodeRequest:
    """One replacement, in the operator's words."""

    target: str | None = None
    joins: bool = False
    host: str | None = None
    in_place: bool = False

    def is_met_by(self, replacement: Replacement) -> bool:
        if (bool(self.target), self.joins, self.in_place) != (
            bool(replacement.old),
            bool(replacement.new),
            replacement.in_place,
        ):
            return False
        if self.target and replacement.old and not replacement.old.answers_to(self.target):
            return False
        if not replacement.new or self.in_place:
            return True
        if self.host and replacement.new.host:
            # Another workstation may log in as another user, or know the host by its address.
            names = (
                replacement.new.host.rpartition("@")[2],
                replacement.new.name,
                replacement.new.address,
            )
            return self.host.rpartition("@")[2] in names
        return self.host == replacement.new.host


@dataclass(frozen=True)
class Request:
    words: tuple[str, ...]
    node_requests: tuple[NodeRequest, ...]
    # By host. "" stands for the only one.
    zones: Mapping[str, str] = field(default_factory=dict)
    addresses: Mapping[str, str] = field(default_factory=dict)
    role: Role | None = None

    def is_met_by(self, intent: Intent) -> bool:
        return (self.role, len(self.node_requests)) == (
            intent.role,
            len(intent.replacements),
        ) and all(
            any(node_request.is_met_by(replacement) for replacement in intent.replacements)
            for node_request in self.node_requests
        )


def is_id(text: str, member_id: int | None) -> bool:
    return member_id is not None and text.lower().lstrip("0") == f"{member_id:x}"
