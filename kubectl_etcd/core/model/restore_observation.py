"""What is left of a cluster, as its hosts and its remaining members tell it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from kubectl_etcd.core.model.addresses import host_of, is_loopback
from kubectl_etcd.core.model.backups import Contents
from kubectl_etcd.core.model.hosts import HostFailure
from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.nodes import StaticPod
from kubectl_etcd.core.model.restore_marker import RestoreMarker
from kubectl_etcd.core.safety.clones import Account, Leads, grouped
from kubectl_etcd.core.safety.health import Probe


@dataclass(frozen=True)
class MemberHost:
    hostname: str
    address: str
    machine_id: str
    addresses: tuple[str, ...]
    data_dir: str
    pki_dir: str
    ca_pins: frozenset[str]
    ca: bytes = field(default=b"", repr=False)
    # From its files, whether or not they run.
    own: Installation | None = None
    api_server: StaticPod | None = None
    runs_etcd: bool = False
    # Whether etcd's own programs can be had there.
    has_tools: bool = True
    # Of the whole member folder, and of the database in it.
    data_bytes: int = 0
    db_bytes: int = 0
    # Where its data is, and where snapshots are kept.
    free_bytes: int = 0
    state_free_bytes: int = 0
    # Read from the disk, unless its member answers.
    contents: Contents | None = None
    marker: RestoreMarker | None = None
    # The same host, as the events cluster's member.
    events: "MemberHost | None" = None
    # It has no Kubernetes CA, so only etcd's shows whose it is.
    is_dedicated: bool = False
    # The format of a marker that only a later release can read.
    later_format: int | None = None
    boot_id: str = ""
    # The API hosts that its own kubeconfigs name.
    servers: tuple[str, ...] = ()
    manifest_copies: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def etcd(self) -> StaticPod | None:
        return self.own.pod if self.own else None

    @property
    def unit(self) -> str:
        return self.own.unit if self.own else ""

    @property
    def held_address(self) -> str:
        """It differs behind NAT."""
        is_translated = self.own and self.own.address == self.address and self.own.listen_address
        return (self.own.listen_address if self.own and is_translated else "") or self.address

    @property
    def api_url(self) -> str | None:
        return self.api_server.api_url(self.held_address) if self.api_server else None

    @property
    def name(self) -> str:
        return self.hostname if self.unit or not self.own else self.own.name or self.hostname

    @property
    def peer_urls(self) -> tuple[str, ...]:
        return self.etcd.urls("initial-advertise-peer-urls") if self.etcd else ()

    @property
    def client_url(self) -> str | None:
        urls = self.etcd.urls("advertise-client-urls") if self.etcd else ()
        return min(urls, key=lambda url: is_loopback(host_of(url)), default=None)

    @property
    def may_run_a_member(self) -> bool:
        return bool(self.etcd or self.data_bytes)

    def runs(self, member: Member) -> bool:
        return not set(member.all_addresses).isdisjoint(self.addresses)


@dataclass(frozen=True)
class View:
    """One account of who the members are. The one with the highest revision is the latest."""

    revision: int
    members: tuple[Member, ...]
    has_quorum: bool = False


@dataclass(frozen=True)
class RestoreObservation:
    now: datetime
    hosts: tuple[MemberHost, ...]
    # By address.
    failures: Mapping[str, HostFailure] = field(default_factory=dict)
    probes: Sequence[Probe] = ()
    # Of the cluster that is meant.
    ca_pins: frozenset[str] = frozenset()
    lock_holder: str | None = None
    # An API server has just read from etcd, which takes a quorum.
    api_serves: bool = False
    leads: Leads = field(default_factory=Leads)

    @property
    def hosts_with_ca(self) -> list[MemberHost]:
        found = (host for host in self.hosts if host.ca_pins & self.ca_pins)
        return sorted(found, key=lambda host: (host.name, host.address))

    @cached_property
    def groups(self) -> list[list[MemberHost]]:
        """The members' hosts that have the CA, a list for each cluster."""
        hosts = [host for host in self.hosts_with_ca if host.may_run_a_member]
        found = grouped(list(map(self._account, hosts)), self.leads.snapshot_members)
        return [[hosts[position] for position in group] for group in found]

    def _account(self, host: MemberHost) -> Account:
        view = self.view_from(host)
        return Account(host.addresses, view.members if view else (), host.servers)

    def has_lost_its_address(self, member: Member) -> bool:
        """To a cluster that shares neither members nor an endpoint with the one that is meant."""
        own = [self._account(host) for host in self.own_hosts if host.may_run_a_member]
        there = (self._account(host) for host in self.outsiders if host.runs(member))
        return any(all(t.has_left(o) and t.has_another_endpoint(o) for o in own) for t in there)

    @property
    def former_peers(self) -> list[MemberHost]:
        own = [self._account(host) for host in self.own_hosts if host.may_run_a_member]

        def was_with(one: Account, other: Account) -> bool:
            lists_both = all(any(map(each.runs, one.members)) for each in (one, other))
            return lists_both and not one.has_another_endpoint(other)

        return [h for h in self.outsiders if any(was_with(self._account(h), o) for o in own)]

    def groups_at(self, addresses: Collection[str]) -> list[list[MemberHost]]:
        return [g for g in self.groups if any(at in addresses for h in g for at in h.addresses)]

    @cached_property
    def outsiders(self) -> list[MemberHost]:
        """They have the CA, and nothing else ties them to the cluster that is meant."""
        meant = self.groups_at(self.leads.named) or self.groups_at(self.leads.listed) or self.groups
        return [host for group in self.groups if group not in meant for host in group]

    @property
    def own_hosts(self) -> list[MemberHost]:
        return [host for host in self.hosts_with_ca if host not in self.outsiders]

    @property
    def own_probes(self) -> list[Probe]:
        outside = {address for host in self.outsiders for address in host.addresses}
        return [probe for probe in self.probes if host_of(probe.url) not in outside]

    @property
    def views(self) -> list[View]:
        live = [view for probe in self.own_probes if (view := _view(probe))]
        stored = (host.contents for host in self.own_hosts)
        return [*live, *(View(found.revision, found.members) for found in stored if found)]

    def view_from(self, host: MemberHost) -> View | None:
        stored = View(host.contents.revision, host.contents.members) if host.contents else None
        return _view(self.probe_at(host.addresses)) or stored

    def voters_known_to(self, host: MemberHost) -> list[Member]:
        view = self.view_from(host)
        return [member for member in (view.members if view else ()) if not member.is_learner]

    def revision_at(self, host: MemberHost) -> int:
        probe = self.probe_at(host.addresses)
        if probe and probe.status:
            return probe.status.revision
        return host.contents.revision if host.contents else 0

    def probe_at(self, addresses: Sequence[str]) -> Probe | None:
        asked = (probe for probe in self.probes if host_of(probe.url) in addresses)
        return max(asked, key=lambda probe: (probe.passed_read, bool(probe.status)), default=None)

    def host_of(self, member: Member) -> MemberHost | None:
        """Whichever machine is at its address now, unless that may yet run it, unfenced."""
        return next((h for h in self.hosts if h.runs(member) and h not in self.outsiders), None)

    def why_unreached(self, member: Member) -> str:
        if any(host.runs(member) for host in self.outsiders):
            return (
                "the host at its address may be another cluster's; if not, add it to --endpoints."
            )
        failures = (self.failures.get(address) for address in member.all_addresses)
        return next((failure.message for failure in failures if failure), "it was not reached.")


def _view(probe: Probe | None) -> View | None:
    if not probe or not probe.status or not probe.listing:
        return None
    return View(probe.status.revision, probe.listing.members, probe.passed_read)
