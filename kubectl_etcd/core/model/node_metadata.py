"""The labels, taints and annotations that a new Node takes from the old one, or its peers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubectl_etcd.core.model.nodes import CONTROL_PLANE_LABEL, Node, Taint

NO_EXTERNAL_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"
# What `kubeadm join` sets last.
KUBEADMS_LABELS = {CONTROL_PLANE_LABEL: "", NO_EXTERNAL_BALANCERS: ""}
KUBEADMS_TAINT = Taint(CONTROL_PLANE_LABEL, "NoSchedule")

# Set by the kubelet, a cloud, a storage driver or hardware discovery.
_OF_THE_MACHINE = re.compile(
    r"(beta\.|failure-domain\.beta\.)?kubernetes\.io/.*"
    r"|node\.kubernetes\.io/(instance-type|windows-build)"
    r"|(.*\.)?(topology|csi)\..*/.*"
    r"|(.*\.)?(feature\.node\.kubernetes\.io|nvidia\.com|k8s\.aws|hetzner\.cloud)/.*"
    r"|(k8s\.io/cloud-provider-.*|kubernetes\.azure\.com/.*|cloud\.google\.com/.*)"
)
# Set by controllers, for the state that a Node is in.
_OF_THE_MOMENT = re.compile(
    r"node\.(cloudprovider\.)?kubernetes\.io/.*|.*ClusterAutoscaler|.*/agent-not-ready"
)
# What the kubelet, kubeadm, network plugins and other controllers keep there about one Node.
_OF_A_CONTROLLER = re.compile(
    r"((.*\.)?(alpha|volumes?|kubectl|node|csi|nfd\.node)\.kubernetes\.io|kubectl-etcd"
    r"|(.*\.)?(cluster\.x-k8s\.io|coreos\.com|cilium\.io|ovn\.org|antrea\.io|kube-vip\.io)"
    r"|(.*\.)?(openshift\.io|cattle\.io|k8s\.aws|gke\.io|kilo\.squat\.ai)|ovn\.kubernetes\.io)/.*"
    r"|projectcalico\.org/(IPv|Interfaces|Wireguard|VXLAN).*|io\.cilium\..*|kube-router\.io/pod-.*"
    r"|weave\.works/kured-.*"
)
_REGIONS = ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region")


@dataclass(frozen=True)
class NodeMetadata:
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    annotations: Mapping[str, str] = field(default_factory=dict)


def is_of_the_machine(label: str) -> bool:
    return bool(_OF_THE_MACHINE.fullmatch(label))


def node_metadata_of(node: Node, *, same_machine: bool, peers: Sequence[Node] = ()) -> NodeMetadata:
    def is_kept(key: str, value: str) -> bool:
        is_everyones = key in _REGIONS and all(peer.labels.get(key) == value for peer in peers)
        return same_machine or not is_of_the_machine(key) or bool(peers and is_everyones)

    return NodeMetadata(
        {key: value for key, value in node.labels.items() if is_kept(key, value)},
        tuple(taint for taint in node.taints if not _OF_THE_MOMENT.fullmatch(taint.key)),
        {k: value for k, value in node.annotations.items() if not _OF_A_CONTROLLER.fullmatch(k)},
    )


def agreed_metadata(peers: Sequence[Node]) -> NodeMetadata | None:
    """What all have. What kubeadm sets stays, unless all do without it."""
    if not peers:
        return None
    first, *others = each = [
        node_metadata_of(node, same_machine=False, peers=peers) for node in peers
    ]
    labels = {k: v for k, v in first.labels.items() if all(o.labels.get(k) == v for o in others)}
    labels |= {k: v for k, v in KUBEADMS_LABELS.items() if any(k in o.labels for o in each)}
    taints = [taint for taint in first.taints if all(taint in o.taints for o in others)]
    taints += [KUBEADMS_TAINT] * any(KUBEADMS_TAINT in o.taints for o in each)
    notes = first.annotations.items()
    return NodeMetadata(
        labels,
        tuple(dict.fromkeys(taints)),
        {
            key: value
            for key, value in notes
            if all(o.annotations.get(key) == value for o in others)
        },
    )


def marked(node: Node, inherited: NodeMetadata | None, zone: Mapping[str, str]) -> NodeMetadata:
    """All that a Node should have once it has joined."""
    labels, taints = dict(node.labels), list(node.taints)
    if inherited:
        # If the old Node lacks kubeadm's label and taint, the operator took them off.
        labels.pop(NO_EXTERNAL_BALANCERS, None)
        taints = [taint for taint in taints if taint != KUBEADMS_TAINT] + list(inherited.taints)
        labels |= {**inherited.labels, CONTROL_PLANE_LABEL: ""}
    elif CONTROL_PLANE_LABEL not in labels:  # its join was cut short
        labels |= KUBEADMS_LABELS
        taints.append(KUBEADMS_TAINT)
    distinct = {(taint.key, taint.effect): taint for taint in taints}
    annotations = inherited.annotations if inherited else {}
    return NodeMetadata({**labels, **zone}, tuple(distinct.values()), annotations)
