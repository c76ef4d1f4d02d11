"""Moving a cluster to another controlPlaneEndpoint: what remains to do.

Progress is observed. kubeadm-config gets the endpoint last, so that until all else is done the
guards of other changes still see the old one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kubectl_etcd.core.model.addresses import API_PORT, host_of, is_ip, is_loopback, split, url
from kubectl_etcd.core.model.hosts import UNTRIED, HostFacts, doubt_about
from kubectl_etcd.core.model.members import Certificate
from kubectl_etcd.core.model.nodes import (
    CALLERS_KUBECONFIG,
    CLUSTER_INFO,
    ENDPOINT,
    KUBE_PROXY,
    KUBELET_CONF,
    ApiReference,
    Node,
)
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Action, Plan, State, Step
from kubectl_etcd.core.words import abridged, listed

CERT_SANS = "certSANs"


@dataclass(frozen=True)
class Configure(Step):
    action = Action.CONFIGURE
    # CERT_SANS, CLUSTER_INFO, KUBE_PROXY or ENDPOINT.
    place: str

    @property
    def subject(self) -> str:
        return self.place


@dataclass(frozen=True)
class Certify(Step):
    action = Action.CERTIFY
    node: Node

    @property
    def subject(self) -> str:
        return self.node.name


@dataclass(frozen=True)
class Repoint(Step):
    action = Action.REPOINT
    nodes: tuple[Node, ...]

    def covers(self, later: Step) -> bool:
        names = {node.name for node in self.nodes}
        return isinstance(later, Repoint) and all(node.name in names for node in later.nodes)


@dataclass(frozen=True)
class Move:
    observation: Observation
    target: ApiReference
    # Each control-plane node's API server certificate, by the node's name.
    certificates: Mapping[str, Certificate] = field(default_factory=dict)

    @property
    def host(self) -> str:
        return host_of(self.target.server)

    @property
    def url(self) -> str:
        return url(*split(self.target.server))

    @property
    def control_plane(self) -> list[Node]:
        return [node for node in self.observation.cluster.nodes if node.is_control_plane]

    def facts(self, node: Node) -> HostFacts | None:
        """Of a host that was reached and proved."""
        facts = self.observation.report(node.address)
        return facts if isinstance(facts, HostFacts) and not self.doubt(node, facts) else None

    def doubt(self, node: Node, facts: HostFacts) -> str | None:
        return doubt_about(facts, node.address, node.machine_id, self.observation.cluster.own_pins)

    def is_stale(self, server: str) -> bool:
        is_proxy = is_loopback(host_of(server))
        return not is_proxy and split(server, API_PORT) != split(self.target.server)

    def stale_files(self, node: Node) -> list[str]:
        """A control-plane node's components rightly use its own API server; people should not."""
        facts = self.facts(node)
        return [
            path
            for path, server in (facts.kubeconfigs.items() if facts else ())
            if self.is_stale(server) or (path == KUBELET_CONF and facts and facts.has_safety_net)
            if path.endswith("admin.conf") or not _is_own_server(node, server)
        ]

    @property
    def stale_nodes(self) -> list[Node]:
        """The first is a trial, so it is the one whose kubelet can show that it works."""
        nodes = sorted(
            self.observation.cluster.nodes, key=lambda n: (not n.ready, n.is_control_plane)
        )
        return [
            n for n in nodes if self.stale_files(n) or self.observation.report(n.address) == UNTRIED
        ]

    @property
    def names_to_keep(self) -> list[str]:
        """A node that joins later must serve the clients of both endpoints."""
        config = self.observation.cluster.config
        assert config is not None
        own = {address for node in self.control_plane for address in node.all_addresses}
        old = host_of(config.endpoint)
        names = () if old == self.host else (self.host, old)
        return [name for name in names if name and name not in (*own, *config.cert_sans)]


def _is_own_server(node: Node, server: str) -> bool:
    return node.is_control_plane and host_of(server) in (*node.all_addresses, host_of(node.api_url))


def plan_move(move: Move) -> Plan:
    cluster = move.observation.cluster
    if not cluster.config:
        return Plan(())
    steps, now = list[Step](), State.of(cluster)

    def configure(place: str, text: str) -> None:
        steps.append(Configure(text, now, place))

    if names := move.names_to_keep:
        configure(CERT_SANS, f"Add {listed(names)} to kubeadm-config's certSANs")
    for node in move.control_plane:
        certificate = move.certificates.get(node.name)
        if not certificate or not certificate.covers(move.host):
            text = f"Add {move.host} to {node.name}'s API server certificate"
            steps.append(Certify(text, now, node))
    if stale := move.stale_nodes:
        text = f"Repoint the kubeconfigs on {abridged([node.name for node in stale])}"
        steps.append(Repoint(text, now, tuple(stale)))
    is_moving = split(cluster.config.endpoint, API_PORT) != split(move.target.server)
    if (info := cluster.reference(CLUSTER_INFO)) and move.is_stale(info.server):
        configure(CLUSTER_INFO, "Repoint cluster-info")
    proxy = cluster.reference(KUBE_PROXY)
    if proxy and (move.is_stale(proxy.server) or (is_moving and proxy.server == move.url)):
        configure(KUBE_PROXY, "Repoint kube-proxy, and roll its DaemonSet")
    if is_moving:
        configure(ENDPOINT, f"Set controlPlaneEndpoint to {move.target.server}")
    old = cluster.config.endpoint
    return Plan(tuple(steps), f"The endpoint is {old}." if old else "The cluster has no endpoint.")


def cautions_about(move: Move) -> Iterator[str]:
    if not is_ip(move.host):
        for node in move.control_plane:
            if set(move.target.addresses) & set(node.all_addresses):
                yield f"{move.host} leads to {node.name} alone. Change that before it leaves."
    if silent := [node.name for node in move.stale_nodes if not node.ready]:
        yield f"nothing will show that {abridged(silent)}, not Ready now, can use the new address."
    mine = move.observation.cluster.reference(CALLERS_KUBECONFIG)
    if mine and move.is_stale(mine.server):
        yield (
            f"your kubeconfig keeps {mine.server}, as do other people's and any network plugin "
            "that names the API server. Repoint those yourself."
        )
