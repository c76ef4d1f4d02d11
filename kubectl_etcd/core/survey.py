"""A cluster, together with what only a change needs to know: its hosts and their workloads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.fitness import Problem
from kubectl_etcd.core.hosts import NO_ACCESS, UNTRIED, HostFacts, HostReport, Link, doubt_about
from kubectl_etcd.core.installation import Installation
from kubectl_etcd.core.intent import Departure, Role, Swap
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.nodes import ENDPOINT
from kubectl_etcd.core.workloads import Budget, Workload


@dataclass(frozen=True)
class Survey:
    cluster: Cluster
    # Present and departed seats by address; newcomers by the name that the operator gave.
    hosts: Mapping[str, HostReport] = field(default_factory=dict)
    newcomers: Mapping[str, HostReport] = field(default_factory=dict)
    workloads: Mapping[str, tuple[Workload, ...]] = field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()
    # Why each link that was tried in vain fails.
    blocked: Mapping[Link, str] = field(default_factory=dict)
    # Whether any API server was seen through the endpoint. None if nobody looked.
    endpoint_answers: bool | None = None
    # What would make its join fail, by the `host` of each newcomer that kubeadm has checked.
    problems: Mapping[str, tuple[Problem, ...]] = field(default_factory=dict)

    @property
    def has_untried_hosts(self) -> bool:
        return UNTRIED in self.hosts.values()

    @property
    def is_wanted(self) -> bool:
        """Hosts are left alone while a guard on the cluster itself is sure to refuse."""
        return bool(self.cluster.config) and self.cluster.quorum.holds

    @property
    def endpoint_floats(self) -> bool:
        """Whether the endpoint's address is held by one control-plane host at a time."""
        endpoint = self.cluster.reference(ENDPOINT)
        hosts = filter(None, map(self.seat_host, self.cluster.seats))
        held = {a for h in hosts for a in (*h.addresses, *(x.floating_address for x in h.addons))}
        return bool(endpoint and held & set(endpoint.addresses))

    def report(self, address: str) -> HostReport:
        return self.hosts.get(address, NO_ACCESS)

    def report_on_newcomer(self, swap: Swap) -> HostReport:
        new, config = swap.new, self.cluster.config
        if swap.in_place and swap.old:
            report = self.report(swap.old.address)
        else:
            report = self.newcomers.get(new.host or "" if new else "", NO_ACCESS)
        if not (isinstance(report, HostFacts) and new and config) or config.external:
            return report
        # Data in a folder that its member will not use is in nobody's way, and is left alone.
        own = f"{new.data_dir(config)}/member"
        found = (path for path in report.leftovers if path == own or not path.endswith("/member"))
        return replace(report, leftovers=tuple(found))

    def seat_host(self, seat: Seat) -> HostFacts | None:
        """The seat's host, if it was reached and proved."""
        facts = self.report(seat.address)
        if isinstance(facts, HostFacts) and not self.doubt_about_seat(seat, facts):
            return facts
        return None

    def has_own_member(self, facts: HostFacts) -> bool:
        """A host of this cluster may run another's etcd as well."""
        pins = facts.etcd_ca_pins or facts.ca_pins
        return bool(facts.installations and pins & self.cluster.etcd_ca_pins)

    def seat_installation(self, seat: Seat, *, is_events: bool = False) -> Installation | None:
        facts = self.seat_host(seat)
        return facts.installation(is_events=is_events) if facts else None

    def doubt_about_seat(self, seat: Seat, facts: HostFacts) -> str | None:
        machine_id = seat.node.machine_id if seat.node else None
        return doubt_about(facts, seat.address, machine_id, self.cluster.own_pins)

    def departing_host(self, old: Departure) -> HostFacts | None:
        """The departing host, if it was reached and proved."""
        facts = self.report(old.address)
        return facts if isinstance(facts, HostFacts) and not self.doubt(old) else None

    def doubt(self, old: Departure) -> str | None:
        facts = self.report(old.address)
        if not isinstance(facts, HostFacts):
            return None
        if doubt := doubt_about(facts, old.address, old.machine_id, self.cluster.own_pins):
            return doubt
        for node in () if old.keeps is Role.CONTROL_PLANE else self.cluster.nodes:
            is_here = old.address in node.all_addresses or (
                node.machine_id == facts.machine_id and node.address in facts.addresses
            )
            if is_here and node.uid != old.node_uid:
                return f"it is Node {node.name} now"
        for member in () if old.keeps is Role.ETCD else self.cluster.etcd.members:
            is_here = bool(set(member.all_addresses) & set(facts.addresses))
            if is_here and member.id != old.member_id:
                return f"it has the address of member {member.hex_id}"
        return None
