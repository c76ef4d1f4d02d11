"""Whether a node could be switched off now, for a reboot or a repair. Only what was seen counts."""

from collections.abc import Iterator
from enum import StrEnum

from kubectl_etcd.core.model.addresses import host_of, is_ip
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.nodes import API_SERVER, CALLERS_KUBECONFIG, ApiReference
from kubectl_etcd.core.words import listed


class Answer(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


Reasons = Iterator[tuple[Answer, str]]


def takedown(
    cluster: Cluster, cp_node: ControlPlaneNode, behind_endpoint: frozenset[str] | None = None
) -> tuple[Answer, list[str]]:
    """The answer, and the reasons for it unless it is yes."""
    found = [
        *_of_etcd(cluster, cp_node),
        *_of_api_servers(cluster, cp_node),
        *_of_references(cluster, cp_node, behind_endpoint),
    ]
    for answer in (Answer.NO, Answer.UNKNOWN):
        if reasons := [reason for kind, reason in found if kind is answer]:
            return answer, reasons
    return Answer.YES, []


def unresolved(cluster: Cluster, behind_endpoint: frozenset[str] | None) -> list[ApiReference]:
    """The cluster's names for its API of which nobody can say where they lead."""
    endpoint = host_of(cluster.config.endpoint) if cluster.config else ""
    is_balanced = len(behind_endpoint or ()) > 1
    return [
        reference
        for reference in cluster.references
        if reference.source != CALLERS_KUBECONFIG
        and not any(map(is_ip, reference.addresses))
        and not (is_balanced and host_of(reference.server) == endpoint)
    ]


def _of_etcd(cluster: Cluster, cp_node: ControlPlaneNode) -> Reasons:
    if cluster.etcd_is_foreign or cluster.identity_error or cluster.may_have_begun_anew:
        yield Answer.UNKNOWN, "this etcd is not known to be the cluster's"
        return
    if cluster.lock_holder:
        yield Answer.UNKNOWN, "a change is running, and may stop another node"
    elif cluster.records_error:
        yield Answer.UNKNOWN, "nothing shows whether a change is running"
    own = list(_of_quorum(cluster, cp_node))
    yield from own
    events = cluster.of_events
    twin = (
        next((s for s in events.cp_nodes if s.address == cp_node.address), None) if events else None
    )
    if events and twin and not own:
        for answer, _ in _of_quorum(events, twin):
            verb = "would" if answer is Answer.NO else "might"
            yield answer, f"the events cluster {verb} be without quorum"
    if cluster.events_error and cp_node.member:
        yield Answer.UNKNOWN, "the events cluster does not answer"


def _of_quorum(cluster: Cluster, cp_node: ControlPlaneNode) -> Reasons:
    if not cp_node.member:
        return
    now = cluster.quorum
    others = [voter for voter in cluster.etcd.voters if voter.id != cp_node.member.id]
    left = sum(voter.is_healthy_voter for voter in others)
    in_doubt = [cluster.name_of(voter) for voter in others if voter.is_in_doubt]
    if left >= now.needed:
        return
    if not cluster.etcd.is_available and not cluster.is_quorum_unknown:
        yield Answer.NO, "there is no quorum now"
    elif left + len(in_doubt) >= now.needed:
        yield Answer.UNKNOWN, f"quorum would rest on {listed(in_doubt)}, not seen to be healthy"
    else:
        yield Answer.NO, f"{left} of {now.voters} voters would be left; {now.needed} needed"


def _of_api_servers(cluster: Cluster, cp_node: ControlPlaneNode) -> Reasons:
    if not cluster.config:
        yield Answer.UNKNOWN, "Kubernetes cannot be read"
        return
    others = [
        s for s in cluster.cp_nodes if s.serves_api and s != cp_node and not _needs(s, cp_node)
    ]
    if any(other in cluster.seen_serving for other in others):
        return
    if others:
        yield Answer.UNKNOWN, "no other API server could be asked"
    elif cp_node.serves_api:
        yield Answer.NO, "it has the only ready API server"
    elif any(other.serves_api for other in cluster.cp_nodes):
        yield Answer.NO, "the API servers list no other member"
    else:
        yield Answer.UNKNOWN, "no API server is ready"


def _needs(server: ControlPlaneNode, cp_node: ControlPlaneNode) -> bool:
    """Whether that API server reaches etcd only at this node."""
    pod = server.node.pods.get(API_SERVER) if server.node else None
    return bool(pod and set(map(host_of, pod.urls("etcd-servers"))) == {cp_node.address})


def _of_references(
    cluster: Cluster, cp_node: ControlPlaneNode, behind: frozenset[str] | None
) -> Reasons:
    if not cp_node.node:
        return
    named_by = (reference.source for reference in cluster.references_to(cp_node.all_addresses))
    pinned = [source for source in named_by if source != CALLERS_KUBECONFIG]
    # An API server that was too slow to say that it is ready may be serving all the same.
    if pinned and (cp_node.serves_api or not (cp_node.member and cp_node.member.is_dead)):
        yield Answer.NO, f"it is named by {listed(pinned)}"
    if names := sorted({host_of(reference.server) for reference in unresolved(cluster, behind)}):
        yield Answer.UNKNOWN, f"{listed(names)} does not resolve here, and may be its address"
