"""The labels and taints of a new Node."""

from dataclasses import replace

from kubectl_etcd.core.model.node_metadata import (
    KUBEADMS_LABELS,
    KUBEADMS_TAINT,
    marked,
    node_metadata_of,
)
from kubectl_etcd.core.model.nodes import CONTROL_PLANE_LABEL, ZONE_LABEL, Taint
from tests import world

OPERATORS = {"team": "core", "node-role.kubernetes.io/infra": "", "example.com/topology": "x"}
MACHINES = dict.fromkeys(
    [
        "kubernetes.io/hostname",
        "beta.kubernetes.io/arch",
        "node.kubernetes.io/instance-type",
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone",
        "topology.ebs.csi.aws.com/zone",
        "feature.node.kubernetes.io/cpu-model.id",
    ],
    "old",
)
RESERVED = Taint("reserved", "NoSchedule", "core")
NOT_READY = Taint("node.kubernetes.io/not-ready", "NoSchedule")
OLD = replace(
    world.node("cp1", {}),
    labels={CONTROL_PLANE_LABEL: "", **OPERATORS, **MACHINES},
    taints=(RESERVED, Taint("node.kubernetes.io/unreachable", "NoExecute")),
)
NEW = replace(
    world.node("cp4", {}),
    labels={**KUBEADMS_LABELS, "kubernetes.io/hostname": "cp4"},
    taints=(KUBEADMS_TAINT, NOT_READY),
)


def test_it_takes_what_the_operator_set_and_lacks_what_the_operator_took_off():
    node_metadata = marked(NEW, node_metadata_of(OLD, same_machine=False), {ZONE_LABEL: "b"})
    own = {CONTROL_PLANE_LABEL: "", "kubernetes.io/hostname": "cp4", ZONE_LABEL: "b"}
    assert (node_metadata.labels, node_metadata.taints) == (own | OPERATORS, (NOT_READY, RESERVED))


def test_the_same_machine_keeps_what_describes_it():
    assert node_metadata_of(OLD, same_machine=True).labels == OLD.labels


def test_with_no_predecessor_it_has_what_kubeadm_sets_even_if_the_join_was_cut_short():
    assert marked(NEW, None, {}).taints == NEW.taints
    node_metadata = marked(replace(NEW, labels={}, taints=()), None, {})
    assert (node_metadata.labels, node_metadata.taints) == (KUBEADMS_LABELS, (KUBEADMS_TAINT,))
