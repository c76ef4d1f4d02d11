"""Which hosts are of one cluster. A clone of its disks has the same CA, so member lists decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from kubectl_etcd.core.model.addresses import is_loopback
from kubectl_etcd.core.model.members import Member


@dataclass(frozen=True)
class Boot:
    """One machine, since it last started. Clones may share the machine ID, but not the boot ID."""

    machine_id: str
    boot_id: str


@dataclass(frozen=True)
class Leads:
    """What tells the cluster that is meant from a clone."""

    # Addresses from --from, --endpoints and the inventory.
    named: frozenset[str] = frozenset()
    # Those of the Ready Nodes and their etcd, if the API serves; and of the kubeconfig's server.
    listed: frozenset[str] = frozenset()
    # The host in the kubeconfig's server.
    server: str = ""
    # As each Ready Node reports it, by address.
    boots: Mapping[str, Boot] = field(default_factory=dict)
    snapshot_members: tuple[Member, ...] = ()
    # Nobody typed `named` just now, so it may be meant for another cluster.
    is_named_by_variable: bool = False


@dataclass(frozen=True)
class Account:
    """A host's addresses, the members that its data lists, and the API hosts in its kubeconfigs."""

    addresses: tuple[str, ...]
    members: tuple[Member, ...]
    servers: tuple[str, ...]

    def runs(self, member: Member) -> bool:
        return not set(member.all_addresses).isdisjoint(self.addresses)

    def vouches_for(self, other: "Account") -> bool:
        """A clone is missing from its own list, or the others know its ID at another address."""
        own = {member.id for member in self.members if self.runs(member)}
        if not own or any(m.id in own and not self.runs(m) for m in other.members):
            return False
        is_listed = any(other.runs(member) for member in self.members if member.id not in own)
        return is_listed and not other.has_left(self)

    def has_left(self, other: "Account") -> bool:
        """A member's address may have gone to a clone, with peers or an endpoint of its own."""
        peers = {at for m in self.members if not self.runs(m) for at in m.all_addresses}
        if peers:
            return peers.isdisjoint(at for member in other.members for at in member.all_addresses)
        return self.has_another_endpoint(other)

    def has_another_endpoint(self, other: "Account") -> bool:
        own, theirs = self.endpoints, other.endpoints
        return bool(own and theirs) and own.isdisjoint(theirs)

    @property
    def endpoints(self) -> set[str]:
        """Every node may name its own API server, which tells nothing."""
        return {at for at in self.servers if at not in self.addresses and not is_loopback(at)}

    def has_only(self, snapshot_members: Sequence[Member]) -> bool:
        """Whether it has lost its list, and the snapshot's is all that places it."""
        return all(map(self.runs, self.members)) and any(map(self.runs, snapshot_members))


def grouped(accounts: Sequence[Account], snapshot_members: Sequence[Member]) -> list[list[int]]:
    """The positions of the accounts, a list for each cluster."""
    group = list(range(len(accounts)))
    for (a, one), (b, other) in combinations(enumerate(accounts), 2):
        were_together = one.has_only(snapshot_members) and other.has_only(snapshot_members)
        if (
            (were_together and not one.has_left(other))
            or one.vouches_for(other)
            or other.vouches_for(one)
        ):
            group = [group[a] if found == group[b] else found for found in group]
    return [[n for n, own in enumerate(group) if own == found] for found in dict.fromkeys(group)]
