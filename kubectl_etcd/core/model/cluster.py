"""Everything that one look at a cluster shows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from kubectl_etcd.core.model.addresses import API_PORT, split
from kubectl_etcd.core.model.intent import Departure, Intent
from kubectl_etcd.core.model.inventory import Inventory
from kubectl_etcd.core.model.mapping import ControlPlaneNode, map_nodes
from kubectl_etcd.core.model.members import CORRUPT, Certificate, Etcd, Member
from kubectl_etcd.core.model.nodes import ETCD, ApiReference, KubeadmConfig, Node
from kubectl_etcd.core.safety.quorum import Quorum

DEFAULT_QUOTA = 2 * 1024**3


@dataclass(frozen=True)
class Effort:
    """What the command has tried already, and advice therefore must not ask for."""

    # --request-timeout, if it was given.
    seconds: float = 0
    # If SSH was asked for: the start of a command that logs in likewise.
    ssh: tuple[str, ...] = ()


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
    inventory: Inventory = field(default_factory=Inventory)
    # An external member's host may have only etcd's CA to show whose it is.
    etcd_ca_pins: frozenset[str] = frozenset()
    # The separate cluster for Events, or why there is no word from one that is configured.
    events: Etcd | None = None
    events_error: str = ""
    # Names by address, where a member's own would mislead.
    host_names: Mapping[str, str] = field(default_factory=dict)
    # Without a kubeconfig no API server is asked, so none is known to be down.
    has_kubeconfig: bool = True
    # The API server that answers has none of a kubeadm cluster's objects.
    api_is_empty: bool = False
    # Why a read failed: the one that tells whether etcd is foreign, and that of the records.
    identity_error: str = ""
    records_error: str = ""
    effort: Effort = Effort()

    @cached_property
    def cp_nodes(self) -> tuple[ControlPlaneNode, ...]:
        cp_nodes = map_nodes(self.etcd.members, self.nodes)
        if not self.is_external and not self.inventory.machines and not self.host_names:
            return cp_nodes
        return tuple(
            sorted(
                map(self._placed, cp_nodes), key=lambda cp_node: (not cp_node.node, cp_node.name)
            )
        )

    def _placed(self, cp_node: ControlPlaneNode) -> ControlPlaneNode:
        machine = self.inventory.find(cp_node.name, cp_node.address)
        alias = self.host_names.get(cp_node.address) or (machine.name if machine else None)
        zone = machine.zone if machine else None
        return replace(cp_node, is_stacked=not self.is_external, alias=alias, stated_zone=zone)

    @cached_property
    def of_events(self) -> "Cluster | None":
        """As if the events cluster were the only one. Its members go by their hosts' names."""
        if not self.events:
            return None
        names = {at: at for member in self.events.members for at in member.all_addresses}
        names |= {cp_node.address: cp_node.name for cp_node in self.cp_nodes}
        return replace(self, etcd=self.events, events=None, host_names=names)

    @property
    def all_members(self) -> tuple[Member, ...]:
        """Those of the events cluster too."""
        return (*self.etcd.members, *(self.events.members if self.events else ()))

    @property
    def api_port(self) -> int:
        """A new API server listens where the others do."""
        urls = (
            cp_node.node.api_url for cp_node in self.cp_nodes if cp_node.node and cp_node.serves_api
        )
        return split(next(urls, ""), API_PORT)[1]

    @property
    def own_pins(self) -> frozenset[str]:
        return self.ca_pins | self.etcd_ca_pins

    @property
    def is_external(self) -> bool:
        return bool(self.config and self.config.external)

    def is_alive(self, old: Departure) -> bool:
        member, node = self.etcd.member(old.member_id), self.node(old.node_uid)
        if member and not member.is_dead:
            return True
        return self.is_external and bool(node and node.ready and node.is_up)

    @property
    def quorum(self) -> Quorum:
        voters = self.etcd.voters
        return Quorum(len(voters), sum(member.is_healthy_voter for member in voters))

    @property
    def is_quorum_unknown(self) -> bool:
        """No read passed, but the voters that are slow or were not asked would make a majority."""
        return not self.etcd.is_available and self.voters_in_doubt >= self.quorum.needed

    @property
    def may_have_begun_anew(self) -> bool:
        """Whether what answers may be a node that lost its data, and not the real cluster."""
        if self.config and not self.etcd_is_foreign:
            return False  # it has the cluster's objects, as after a restore by hand
        is_empty = self.api_is_empty and len(self.etcd.members) == 1
        return is_empty or any(map(self.etcd.may_have_replaced, self.etcd.rivals))

    @property
    def voters_in_doubt(self) -> int:
        return sum(voter.is_in_doubt for voter in self.etcd.voters)

    @property
    def why_keys_are_unread(self) -> str:
        """Empty if etcd is in a state to give them."""
        if not self.etcd.is_available:
            return "no member passes a read"
        return "etcd gives no keys under CORRUPT" if self.etcd.raised(CORRUPT) else ""

    @property
    def seen_serving(self) -> list[ControlPlaneNode]:
        """Those whose API server said just now that it is ready. A pod's status may be stale."""
        return [s for s in self.cp_nodes if s.serves_api and s.node and s.node.api_is_ready]

    @property
    def voter_zones(self) -> list[str | None]:
        return [self.cp_node_of(member).zone for member in self.etcd.voters]

    @property
    def unfinished(self) -> tuple[Intent, ...]:
        return tuple(intent for intent in self.operations if not intent.finished_at)

    @property
    def is_stacked(self) -> bool:
        return bool(self.config and not self.config.external)

    def reference(self, source: str) -> ApiReference | None:
        return next((ref for ref in self.references if ref.source == source), None)

    def known_quota(self, member: Member) -> int | None:
        node = self.cp_node_of(member).node
        if member.quota or not node or ETCD not in node.pods:
            return member.quota
        flag = node.pods[ETCD].flag("quota-backend-bytes")
        return (int(flag) if flag and flag.isdigit() else 0) or DEFAULT_QUOTA

    def quota_of(self, member: Member) -> int:
        return self.known_quota(member) or DEFAULT_QUOTA

    def references_to(self, addresses: Collection[str]) -> list[ApiReference]:
        return [ref for ref in self.references if not set(ref.addresses).isdisjoint(addresses)]

    def addresses_of(self, old: Departure, *, is_this_machine: bool = False) -> set[str]:
        node = self.node(old.node_uid)
        loopback = ("127.0.0.1", "::1") if is_this_machine else ()
        return {old.address, *(node.all_addresses if node else ()), *loopback}

    def cp_node_of(self, member: Member) -> ControlPlaneNode:
        return next(
            cp_node
            for cp_node in self.cp_nodes
            if cp_node.member and cp_node.member.id == member.id
        )

    def node(self, uid: str | None) -> Node | None:
        return next((node for node in self.nodes if node.uid == uid), None)

    def name_of(self, member: Member) -> str:
        return self.cp_node_of(member).name

    def target_for(self, member: Member) -> str:
        """The friendliest word that selects this member and nothing else."""
        name = self.name_of(member)
        namesakes = [s for s in self.cp_nodes if name in (s.name, s.member and s.member.name)]
        return name if len(namesakes) == 1 else member.hex_id
