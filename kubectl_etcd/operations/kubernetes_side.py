"""Kubernetes' part of a look at a cluster."""

from dataclasses import dataclass, field, replace

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.inventory import Inventory
from kubectl_etcd.core.members import Etcd
from kubectl_etcd.core.nodes import (
    API_SERVER,
    CALLERS_KUBECONFIG,
    CLUSTER_INFO,
    ENDPOINT,
    KUBE_PROXY,
    ApiReference,
    KubeadmConfig,
    Node,
)
from kubectl_etcd.kube import nodes, references
from kubectl_etcd.kube.api import Api, ApiDown, ApiRefusal, Json
from kubectl_etcd.kubeadm import config as kubeadm_config
from kubectl_etcd.support.certificates import pins
from kubectl_etcd.support.threads import each, spawn

QUICK_SECONDS, SLOW_SECONDS = 1, 4


@dataclass(frozen=True)
class Kubernetes:
    config: KubeadmConfig | None = None
    error: str = ""
    nodes: list[Node] = field(default_factory=list)
    references: tuple[ApiReference, ...] = ()
    ca_pins: frozenset[str] = frozenset()
    # kubeadm-config's own metadata, by which its etcd is recognised.
    metadata: Json = field(default_factory=dict)


def read(api: Api, inventory: Inventory, *, is_needed: bool) -> Kubernetes:
    found = spawn(lambda: nodes.control_plane(api))
    info = spawn(lambda: references.cluster_info(api))
    proxy = spawn(lambda: references.kube_proxy_server(api))
    try:
        document = api.find(references.KUBEADM_CONFIG)
        if not (text := (document or {}).get("data", {}).get("ClusterConfiguration")):
            raise Failure(
                f"The cluster at {api.server} was not built by kubeadm: it has no "
                "ClusterConfiguration in the ConfigMap kube-system/kubeadm-config."
            )
        config = kubeadm_config.parse(text)
        servers = {
            CALLERS_KUBECONFIG: api.server,
            ENDPOINT: config.endpoint,
            CLUSTER_INFO: info.result()[0],
            KUBE_PROXY: proxy.result(),
        }
        named = each(lambda item: references.reference(*item), (s for s in servers.items() if s[1]))
        ca_pins = pins(info.result()[1]) or pins(api.ca)
        metadata = (document or {})["metadata"]
        return Kubernetes(
            config,
            "",
            [_with_access_ip(node, inventory) for node in found.result()],
            tuple(named),
            ca_pins,
            metadata,
        )
    except (ApiDown, ApiRefusal) as error:
        # A refusal by a server that works is the operator's to mend, not to go around.
        if isinstance(error, ApiRefusal) and (error.status or is_needed):
            raise Failure(f"Kubernetes cannot be read: {error}") from None
        return Kubernetes(error=str(error), ca_pins=pins(api.ca))


def _with_access_ip(node: Node, inventory: Inventory) -> Node:
    """Through NAT, a member is known by an address that its Node does not show."""
    machine = inventory.at(node.address)
    is_new = machine and machine.access_ip and machine.access_ip not in node.addresses
    extra = (machine.access_ip or "",) if machine and is_new else ()
    return replace(node, addresses=(*node.addresses, *extra))


def ask_api_servers(api: Api, known: list[Node], *, every: bool) -> list[Node]:
    def asked(node: Node) -> Node:
        # A pod's status lags for seconds behind a server that has just started.
        is_doubted = node.ready and API_SERVER in node.pods and not node.pods[API_SERVER].ready
        return nodes.probed(api, node, QUICK_SECONDS) if every or is_doubted else node

    return each(asked, known)


def ask_again(api: Api, asked: list[Node], etcd: Etcd) -> list[Node]:
    """A slow API server on a live host must not pass for one that is down."""

    def again(node: Node) -> Node:
        own = [m for m in etcd.members if set(m.all_addresses) & set(node.all_addresses)]
        is_alive = any(member.answers for member in own) if own else node.ready
        was_silent = node.api_is_ready is False and not node.is_up
        return nodes.probed(api, node, SLOW_SECONDS) if was_silent and is_alive else node

    return each(again, asked)


def with_namesakes(api: Api, etcd: Etcd, known: list[Node]) -> list[Node]:
    """Adds the Nodes that have the name of a member which no known Node accounts for."""
    addresses = {address for node in known for address in node.all_addresses}
    unplaced = (m for m in etcd.members if addresses.isdisjoint(m.all_addresses))
    names = {member.name.lower() for member in unplaced if member.name}
    names -= {node.name for node in known}
    return known + (nodes.named(api, names) if names else [])
