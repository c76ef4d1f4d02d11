"""Guards on the cluster's settings, from which kubeadm builds a new node."""

from kubectl_etcd.core import advice
from kubectl_etcd.core.drift import STORAGE_FLAGS, node_drifts, node_specific
from kubectl_etcd.core.guards.case import Case, Remarks
from kubectl_etcd.core.nodes import CLUSTER_INFO
from kubectl_etcd.core.verdicts import Objection


def no_endpoint(case: Case) -> Remarks:
    config = case.cluster.config
    if config and case.joins:
        if not config.endpoint:
            yield advice.NO_ENDPOINT
        # A join finds the API at the endpoint, and then uses the address in cluster-info.
        yield from advice.about_stale_references(case.cluster, CLUSTER_INFO)


def address_mismatch(case: Case) -> Remarks:
    for seat in case.cluster.seats if case.joins else ():
        if seat.member and seat.member.answers and not seat.is_at_its_peer_url:
            yield advice.about_peer_url(case.cluster, seat)


def config_drift(case: Case) -> Remarks:
    if case.joins and (found := node_drifts(case.cluster)):
        acceptable = not any(drift.flag in STORAGE_FLAGS for drift in found)
        yield advice.about_drift(found, acceptable=acceptable)


def node_specific_config(case: Case) -> Remarks:
    if case.joins and (found := node_specific(case.cluster)):
        yield Objection(
            "kubeadm-config would give a new node what belongs to an old one.\n"
            + "".join(f"  {flag}\n" for flag in found)
            + "Take these out of its extraArgs; kubeadm works out each node's own:",
            advice.EDIT_CONFIG,
            acceptable=not any(flag.is_identity for flag in found),
        )
