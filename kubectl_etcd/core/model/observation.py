"""A cluster, together with what only a change needs to know: its hosts and their workloads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kubectl_etcd.core.fitness import Problem
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import (
    NO_ACCESS,
    UNTRIED,
    HostFacts,
    HostReport,
    Link,
    doubt_about,
)
from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.core.model.intent import Departure, Replacement, Role
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.nodes import ENDPOINT
from kubectl_etcd.core.model.workloads import Budget, Workload


@dataclass(frozen=True)
class Observation:
    cluster: Cluster
    # Present and departed nodes by address; newcomers by the name that the operator gave.
    hosts: Mapping[str, HostReport] = field(default_factory=dict)
    newcomers: Mapping[str, HostReport] = field(default_factory=dict)
    workloads: Mapping[str, tuple[Workload, ...]] = field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()
    # Why each link that was tried fails.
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
        hosts = filter(None, map(self.proved_host, self.cluster.cp_nodes))
        held = {a for h in hosts for a in (*h.addresses, *(x.floating_address for x in h.addons))}
        return bool(endpoint and held & set(endpoint.addresses))

    def report(self, address: str) -> HostReport:
        return self.hosts.get(address, NO_ACCESS)

    def report_on_newcomer(self, replacement: Replacement) -> HostReport:
        new, config = replacement.new, self.cluster.config
        if replacement.in_place and replacement.old:
            report = self.report(replacement.old.address)
        else:
            report = self.newcomers.get(new.host or "" if new else "", NO_ACCESS)
        if not (isinstance(report, HostFacts) and new and config) or config.external:
            return report
        # Data in a folder that its member will not use is in nobody's way, and is left alone.
        own = f"{new.data_dir(config)}/member"
        found = (path for path in report.leftovers if path == own or not path.endswith("/member"))
        return replace(report, leftovers=tuple(found))

    def proved_host(self, cp_node: ControlPlaneNode) -> HostFacts | None:
        """The node's host, if it was reached and proved."""
        facts = self.report(cp_node.address)
        if isinstance(facts, HostFacts) and not self.doubt_about_node(cp_node, facts):
            return facts
        return None

    def has_own_member(self, facts: HostFacts) -> bool:
        """A host of this cluster may run another's etcd as well."""
        pins = facts.etcd_ca_pins or facts.ca_pins
        return bool(facts.installations and pins & self.cluster.etcd_ca_pins)

    def installation_on(
        self, cp_node: ControlPlaneNode, *, is_events: bool = False
    ) -> Installation | None:
        facts = self.proved_host(cp_node)
        return facts.installation(is_events=is_events) if facts else None

    def doubt_about_node(self, cp_node: ControlPlaneNode, facts: HostFacts) -> str | None:
        machine_id = cp_node.node.machine_id if cp_node.node else None
        return doubt_about(facts, cp_node.address, machine_id, self.cluster.own_pins)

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
