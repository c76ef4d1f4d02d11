"""Everything that one look at a cluster shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from kubectl_etcd.core.intent import Departure, Intent
from kubectl_etcd.core.mapping import Seat, map_seats
from kubectl_etcd.core.members import Certificate, Etcd, Health, Member
from kubectl_etcd.core.nodes import ETCD, ApiReference, KubeadmConfig, Node
from kubectl_etcd.core.quorum import Quorum

DEFAULT_QUOTA = 2 * 1024**3


@dataclass(frozen=True)
class Cluster:
    etcd: Etcd
    now: datetime
    # Without a config, Kubernetes could not be read, and `api_error` says why.
    config: KubeadmConfig | None = None
    api_error: str = ""
    nodes: tuple[Node, ...] = ()
    references: tuple[ApiReference, ...] = ()
    # Hashes of the public keys of the cluster's CA, as `kubeadm join` takes them.
    ca_pins: frozenset[str] = frozenset()
    # The etcd that answered does not hold this Kubernetes cluster.
    etcd_is_foreign: bool = False
    certificates: tuple[Certificate, ...] = ()
    operations: tuple[Intent, ...] = ()
    # Why a record cannot be read, by its key.
    unreadable_records: Mapping[str, str] = field(default_factory=dict)
    # Who holds the lock, unless it is this process.
    lock_holder: str | None = None
    # Removed hosts that were left unerased, and now answer again.
    strays: tuple[Departure, ...] = ()

    @cached_property
    def seats(self) -> tuple[Seat, ...]:
        return map_seats(self.etcd.members, self.nodes)

    @property
    def quorum(self) -> Quorum:
        voters = self.etcd.voters
        return Quorum(len(voters), sum(member.is_healthy_voter for member in voters))

    @property
    def is_quorum_unknown(self) -> bool:
        """No read passed, but the voters that could not be asked would make a majority."""
        unasked = sum(voter.health is Health.UNKNOWN for voter in self.etcd.voters)
        return not self.etcd.is_available and unasked >= self.quorum.needed

    @property
    def voter_zones(self) -> list[str | None]:
        return [self.seat_of(member).zone for member in self.etcd.voters]

    @property
    def unfinished(self) -> tuple[Intent, ...]:
        return tuple(intent for intent in self.operations if not intent.finished_at)

    @property
    def is_stacked(self) -> bool:
        return bool(self.config and not self.config.external)

    def reference(self, source: str) -> ApiReference | None:
        return next((ref for ref in self.references if ref.source == source), None)

    def quota_of(self, member: Member) -> int:
        node = self.seat_of(member).node
        flag = node.pods[ETCD].flag("quota-backend-bytes") if node and ETCD in node.pods else None
        return (int(flag) if flag and flag.isdigit() else 0) or DEFAULT_QUOTA

    def seat_of(self, member: Member) -> Seat:
        return next(seat for seat in self.seats if seat.member and seat.member.id == member.id)

    def node(self, uid: str | None) -> Node | None:
        return next((node for node in self.nodes if node.uid == uid), None)

    def name_of(self, member: Member) -> str:
        return self.seat_of(member).name

    def target_for(self, member: Member) -> str:
        """The friendliest word that selects this member and nothing else."""
        name = self.name_of(member)
        namesakes = [s for s in self.seats if name in (s.name, s.member and s.member.name)]
        return name if len(namesakes) == 1 else member.hex_id
