"""Kubernetes' part of a look at a cluster."""

from dataclasses import dataclass, field, replace

from kubectl_etcd.core import advice
from kubectl_etcd.core.findings import Unreadable
from kubectl_etcd.core.model.addresses import API_PORT, url
from kubectl_etcd.core.model.inventory import Inventory
from kubectl_etcd.core.model.members import Etcd
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    CALLERS_KUBECONFIG,
    CLUSTER_INFO,
    CONTROL_PLANE_LABEL,
    ENDPOINT,
    KUBE_PROXY,
    ApiReference,
    KubeadmConfig,
    Node,
)
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.kube import nodes, references
from kubectl_etcd.kube.api import Api, ApiDown, ApiRefusal, Json
from kubectl_etcd.node import config as kubeadm_config
from kubectl_etcd.support.certificates import pins
from kubectl_etcd.support.threads import each, spawn

QUICK_SECONDS, SLOW_SECONDS = 1, 4
# kubeadm gives admin.conf its rights by an object in the cluster, so an empty one forbids it all.
_ADMIN = 'User "kubernetes-admin"'


@dataclass(frozen=True)
class Kubernetes:
    config: KubeadmConfig | None = None
    error: str = ""
    nodes: list[Node] = field(default_factory=list)
    references: tuple[ApiReference, ...] = ()
    ca_pins: frozenset[str] = frozenset()
    # kubeadm-config's own metadata, by which its etcd is recognised.
    metadata: Json = field(default_factory=dict)
    # An API server answers, and has none of a kubeadm cluster's objects.
    is_empty: bool = False


class _NoConfig(ApiRefusal):
    pass


def read(api: Api, inventory: Inventory, *, is_needed: bool) -> Kubernetes:
    try:
        return _read_from_the_right_servers(api, inventory)
    except (ApiDown, ApiRefusal) as error:
        if isinstance(error, ApiDown) or not (error.status or is_needed):
            return unread(api, str(error))
        if _is_empty(api, error):
            cause = f"the API server at {api.server} serves an empty cluster: {error}"
            return replace(unread(api, cause), is_empty=True)
        # A refusal by a server that works is the operator's to fix, not to go around.
        raise Unreadable("api-unavailable", _about_refusal(api, error)) from None


def unread(api: Api, error: str) -> Kubernetes:
    return Kubernetes(error=error, ca_pins=pins(api.ca))


def _read_from_the_right_servers(api: Api, inventory: Inventory) -> Kubernetes:
    """A node that has lost its data may serve an empty cluster behind the same balancer."""
    try:
        found = _read(api, inventory)
    except ApiRefusal as refusal:
        if api.required or not refusal.status or not _require_config(api):
            raise
    else:
        # Such a server knows no labelled Node, and no pods but those of its own node.
        labelled = sum(CONTROL_PLANE_LABEL in node.labels for node in found.nodes)
        is_whole = labelled and sum(bool(node.pods) for node in found.nodes) >= min(2, labelled)
        if is_whole or api.required or not _require_config(api):
            return found
    return _read(api, inventory)


def _require_config(api: Api) -> bool:
    if api.is_served(references.KUBEADM_CONFIG, api.seconds):
        api.required = references.KUBEADM_CONFIG
    return bool(api.required)


def avoid_rivals(api: Api, kube: Kubernetes, etcd: Etcd, *, for_change: bool) -> bool:
    """Keeps requests from a second cluster's API server. True if Kubernetes must be read again."""
    if not etcd.rivals:
        api.go_around(None)
        return False
    before = api.required, api.server
    if kube.config:
        api.required = references.KUBEADM_CONFIG
    # A floating address leads to one server only, and `kubectl drain` cannot choose among several.
    is_stacked = kube.config and not kube.config.external
    if api.server == api.kubeconfig.server and (kube.is_empty or (for_change and is_stacked)):
        known = {at: node.api_url for node in kube.nodes for at in node.all_addresses}
        addresses = [m.all_addresses[0] for m in etcd.voters if m.is_healthy_voter]
        servers = [known.get(at) or url(at, API_PORT) for at in addresses]
        replies = each(lambda s: api.try_once(references.KUBEADM_CONFIG, SLOW_SECONDS, s), servers)
        served = (s for s, reply in zip(servers, replies, strict=True) if reply and reply[0] == 200)
        api.go_around(next(served, None))
    return (api.required, api.server) != before


def _is_empty(api: Api, refusal: ApiRefusal) -> bool:
    if not isinstance(refusal, _NoConfig):
        return refusal.status == 403 and _ADMIN in str(refusal)
    try:
        # Its own Node may have registered again, and its cache may still hold the others.
        found = api.get(nodes.NODES, limit="2")["items"]
        return len(found) < 2 or any(node.pods for node in nodes.control_plane(api))
    except (ApiDown, ApiRefusal):
        return False


def _about_refusal(api: Api, refusal: ApiRefusal) -> Objection:
    if isinstance(refusal, _NoConfig):
        return _not_by_kubeadm(api)
    cause = f"Kubernetes cannot be read: {str(refusal).rstrip('.')}."
    if refusal.status == 403:
        fix = "kubectl auth can-i --list -n kube-system"
        return Objection(f"{cause}\nTo see what this login may do:", fix)
    return Objection(f"{cause}\nFix the kubeconfig, and try it with:", advice.TRY_THE_API)


def _not_by_kubeadm(api: Api) -> Objection:
    return Objection(
        f"The cluster at {api.server} was not built by kubeadm: it has no ClusterConfiguration "
        "in the ConfigMap kube-system/kubeadm-config.\nTo see whether another context was meant:",
        "kubectl config get-contexts",
    )


def _read(api: Api, inventory: Inventory) -> Kubernetes:
    found = spawn(lambda: nodes.control_plane(api))
    info = spawn(lambda: references.cluster_info(api))
    proxy = spawn(lambda: references.kube_proxy_server(api))
    if not (document := api.find(references.KUBEADM_CONFIG)):
        raise _NoConfig(404, "it has no ConfigMap kube-system/kubeadm-config")
    if not (text := document.get("data", {}).get("ClusterConfiguration")):
        raise Unreadable("api-unavailable", _not_by_kubeadm(api))
    config = kubeadm_config.parse(text)
    servers = {
        CALLERS_KUBECONFIG: api.named_server,
        ENDPOINT: config.endpoint,
        CLUSTER_INFO: info.result()[0],
        KUBE_PROXY: proxy.result(),
    }
    named = each(lambda item: references.reference(*item), (s for s in servers.items() if s[1]))
    return Kubernetes(
        config,
        "",
        [_with_access_ip(node, inventory) for node in found.result()],
        tuple(named),
        pins(info.result()[1]) or pins(api.ca),
        document["metadata"],
    )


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
        if not every and not is_doubted:
            return node
        node = nodes.probed(api, node, QUICK_SECONDS)
        if every and node.api_is_ready is None:  # RBAC forbids the way through another server
            reply = api.try_once("/readyz", QUICK_SECONDS, node.api_url)
            return nodes.with_answer(node, *reply) if reply else node
        return node

    return each(asked, known)


def ask_again(api: Api, asked: list[Node], etcd: Etcd, patience: float) -> list[Node]:
    """A slow API server on a live host must not pass for one that is down."""
    seconds = max(SLOW_SECONDS, patience)

    def again(node: Node) -> Node:
        own = [m for m in etcd.members if set(m.all_addresses) & set(node.all_addresses)]
        is_alive = any(member.answers for member in own) if own else node.ready
        was_silent = node.api_is_ready is False and not node.is_up
        return nodes.probed(api, node, seconds) if was_silent and is_alive else node

    return each(again, asked)


def with_namesakes(api: Api, etcd: Etcd, known: list[Node]) -> list[Node]:
    """Adds the Nodes that have the name of a member which no known Node accounts for."""
    addresses = {address for node in known for address in node.all_addresses}
    unplaced = (m for m in etcd.members if addresses.isdisjoint(m.all_addresses))
    names = {member.name.lower() for member in unplaced if member.name}
    names -= {node.name for node in known}
    return known + (nodes.named(api, names) if names else [])
