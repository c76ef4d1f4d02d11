"""The labels and taints that a new Node takes from the one that it replaces."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kubectl_etcd.core.nodes import CONTROL_PLANE_LABEL, Node, Taint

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


@dataclass(frozen=True)
class Marks:
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]


def marks_of(node: Node, *, same_machine: bool) -> Marks:
    labels = node.labels.items()
    return Marks(
        {key: value for key, value in labels if same_machine or not _OF_THE_MACHINE.fullmatch(key)},
        tuple(taint for taint in node.taints if not _OF_THE_MOMENT.fullmatch(taint.key)),
    )


def marked(node: Node, inherited: Marks | None, zone: Mapping[str, str]) -> Marks:
    """All that a Node should have once it has joined."""
    labels, taints = dict(node.labels), list(node.taints)
    if inherited:
        # If the old Node lacks kubeadm's marks, the operator took them off.
        labels.pop(NO_EXTERNAL_BALANCERS, None)
        taints = [taint for taint in taints if taint != KUBEADMS_TAINT] + list(inherited.taints)
        labels |= {**inherited.labels, CONTROL_PLANE_LABEL: ""}
    elif CONTROL_PLANE_LABEL not in labels:  # its join was cut short
        labels |= KUBEADMS_LABELS
        taints.append(KUBEADMS_TAINT)
    distinct = {(taint.key, taint.effect): taint for taint in taints}
    return Marks({**labels, **zone}, tuple(distinct.values()))
