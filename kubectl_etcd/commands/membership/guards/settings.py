"""Guards on the cluster's settings, from which kubeadm builds a new node."""

from collections.abc import Sequence

from kubectl_etcd.core import advice
from kubectl_etcd.core.drift import STORAGE_FLAGS, node_drifts, node_specific
from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.model.nodes import CLUSTER_INFO
from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection
from kubectl_etcd.core.settings.model import Omission
from kubectl_etcd.core.words import counted, listed


def no_endpoint(case: Case) -> Remarks:
    config = case.cluster.config
    if config and case.joins:
        if not config.endpoint:
            yield advice.NO_ENDPOINT
        # A join finds the API at the endpoint, and then uses the address in cluster-info.
        yield from advice.about_stale_references(case.cluster, CLUSTER_INFO)


def address_mismatch(case: Case) -> Remarks:
    for cp_node in case.cluster.cp_nodes if case.joins else ():
        if cp_node.member and cp_node.member.answers and not cp_node.is_at_its_peer_url:
            yield advice.about_peer_url(case.cluster, cp_node)


def config_drift(case: Case) -> Remarks:
    for new in (new for new in case.intent.arrivals if new.stage is not Stage.JOINED):
        if new.carried:
            yield from _about_omissions(new.label, new.carried.omissions)
    if not (unread := [new for _, new in case.joins if not new.carried]):
        return
    yield NotChecked("no host's settings were read")
    is_read_later = case.observation.has_untried_hosts and all(new.host for new in unread)
    if not is_read_later and (found := node_drifts(case.cluster)):
        acceptable = not any(drift.flag in STORAGE_FLAGS for drift in found)
        lines = "".join(f"  on {listed(names)}, {drift}\n" for drift, names in found.items())
        yield Objection(
            f"the nodes have flags of their own, and no host was read to carry them over.\n{lines}"
            "Give SSH access to the nodes and name the new host; or give every node these flags, "
            "and put them in kubeadm-config's extraArgs:",
            advice.EDIT_CONFIG,
            acceptable,
        )


def _about_omissions(name: str, omissions: Sequence[Omission]) -> Remarks:
    for cure in dict.fromkeys(omission.cure for omission in omissions if omission.cure):
        alike = [omission for omission in omissions if omission.cure == cure]
        lines = "".join(f"  {omission.setting}: {omission.reason}\n" for omission in alike)
        yield Objection(
            f"{name} would lack {counted(len(alike), 'setting')}.\n{lines}{cure}.",
            acceptable=all(omission.is_acceptable for omission in alike),
        )


def node_specific_config(case: Case) -> Remarks:
    if case.joins and (found := node_specific(case.cluster)):
        yield Objection(
            "kubeadm-config would give a new node what belongs to an old one.\n"
            + "".join(f"  {flag}\n" for flag in found)
            + "Take these out of its extraArgs; kubeadm works out each node's own:",
            advice.EDIT_CONFIG,
            acceptable=not any(flag.is_identity for flag in found),
        )
