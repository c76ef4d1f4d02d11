"""Turns a request into an intent: a new one, or the recorded one that it continues."""

from dataclasses import replace
from datetime import timedelta

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.model.addresses import canonical
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import (
    Arrival,
    Departure,
    Intent,
    NodeRequest,
    Replacement,
    Request,
    Role,
)
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import Health
from kubectl_etcd.core.model.node_metadata import agreed_metadata, node_metadata_of
from kubectl_etcd.core.model.nodes import CONTROL_PLANE_LABEL, DEFAULT_DATA_DIR
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.safety.quorum import fatal_zones
from kubectl_etcd.core.strays import unerased
from kubectl_etcd.core.targets import matching, resolve

# A rebuild looks the same before and after, so only time tells a retry from a new request.
REBUILD_IS_RECENT = timedelta(minutes=10)


def recorded(cluster: Cluster, request: Request) -> Intent | None:
    """The unfinished operation that this request continues, or the finished one that it repeats."""
    newest_first = sorted(cluster.operations, key=lambda intent: intent.started_at, reverse=True)
    for intent in filter(request.is_met_by, newest_first):
        if not intent.finished_at or _still_stands(cluster, request, intent):
            return intent
    return None


def _still_stands(cluster: Cluster, request: Request, intent: Intent) -> bool:
    assert intent.finished_at is not None
    is_rebuild = any(replacement.in_place for replacement in intent.replacements)
    if is_rebuild and cluster.now - intent.finished_at > REBUILD_IS_RECENT:
        return False
    if any(
        not node_request.target and not node_request.host for node_request in request.node_requests
    ):
        return False  # a bare `add` always asks for one more
    arrived = [_cp_node_of(cluster, intent, arrival) for arrival in intent.arrivals]
    targets = [
        s
        for node_request in request.node_requests
        if node_request.target
        for s in matching(cluster, node_request.target)
    ]

    def has_left(cp_node: ControlPlaneNode) -> bool:
        if intent.role is Role.CONTROL_PLANE:
            return not cp_node.node
        return intent.role is Role.ETCD and not cp_node.member

    is_relisted = intent.is_external and bool(servers.pending(cluster, intent.departures, None))
    return not is_relisted and all(arrived) and all(s in arrived or has_left(s) for s in targets)


def _cp_node_of(cluster: Cluster, intent: Intent, arrival: Arrival) -> ControlPlaneNode | None:
    """If it is healthy."""
    if Role.ETCD not in arrival.roles:
        return next((s for s in cluster.cp_nodes if s.name == arrival.name and s.serves_api), None)
    member = intent.newcomer(arrival, cluster.etcd)
    return cluster.cp_node_of(member) if member and member.is_healthy_voter else None


def pin(observation: Observation, request: Request, operation_id: str, operator: str) -> Intent:
    cluster = observation.cluster
    joined = _joined_already(observation, request)
    replacements = tuple(
        _replacement(observation, request, node_request, joined.get(node_request))
        for node_request in request.node_requests
    )
    adopted = {cp_node.member.id for cp_node in joined.values() if cp_node.member}
    return intent_of(cluster, request, replacements, adopted, operation_id, operator)


def _waiting_learners(cluster: Cluster, replacements: tuple[Replacement, ...]) -> set[int]:
    """One that waits at a newcomer's address, such as a failed join leaves, becomes its own."""
    addresses = {
        replacement.new.address
        for replacement in replacements
        if replacement.new and replacement.new.host
    }
    leaving = {replacement.old.member_id for replacement in replacements if replacement.old}
    return {
        member.id
        for member in cluster.all_members
        if member.is_learner and member.health is Health.UNSTARTED
        if addresses & set(member.addresses) and member.id not in leaving
    }


def pin_stray(
    cluster: Cluster, request: Request, stray: Departure, operation_id: str, operator: str
) -> Intent:
    return intent_of(cluster, request, (Replacement(stray),), set(), operation_id, operator)


def intent_of(
    cluster: Cluster,
    request: Request,
    replacements: tuple[Replacement, ...],
    adopted: set[int],
    operation_id: str,
    operator: str,
) -> Intent:
    olds = [(s.old.address, s.old.member_id, s.old.node_uid) for s in replacements if s.old]
    if len(set(olds)) < len(olds):
        raise BadInput("The same node is named twice.")
    adopted = adopted | _waiting_learners(cluster, replacements)
    return Intent(
        id=operation_id,
        words=request.words,
        cluster_id=cluster.etcd.cluster_id,
        replacements=replacements,
        prior_members=tuple(m.id for m in cluster.all_members if m.id not in adopted),
        survived_any_zone=fatal_zones(cluster.voter_zones) == (),
        started_by=operator,
        started_at=cluster.now,
        is_external=cluster.is_external,
        role=request.role,
    )


def _joined_already(
    observation: Observation, request: Request
) -> dict[NodeRequest, ControlPlaneNode]:
    """Replacements that the operator has made voters by hand."""
    cluster = observation.cluster
    leaving = [
        resolve(cluster, node_request.target)
        for node_request in request.node_requests
        if node_request.target
    ]
    found = {}
    for node_request in (
        node_request
        for node_request in request.node_requests
        if node_request.target and node_request.host
    ):
        report = observation.newcomers.get(node_request.host or "")
        if isinstance(report, HostFacts):
            cp_nodes = [
                cp_node
                for cp_node in cluster.cp_nodes
                if not observation.doubt_about_node(cp_node, report)
            ]
        else:
            cp_nodes = matching(cluster, (node_request.host or "").rpartition("@")[2])
        if len(cp_nodes) == 1 and cp_nodes[0].is_healthy_voter and cp_nodes[0] not in leaving:
            found[node_request] = cp_nodes[0]
    if len({cp_node.address for cp_node in found.values()}) < len(found):
        raise BadInput("The same new node is named twice.")
    # One that would leave an even number is taken for a slip, and refused as a member.
    return found if (len(cluster.etcd.voters) - len(found)) % 2 else {}


def _replacement(
    observation: Observation,
    request: Request,
    node_request: NodeRequest,
    joined: ControlPlaneNode | None,
) -> Replacement:
    cp_node = resolve(observation.cluster, node_request.target) if node_request.target else None
    old = departure_of(observation, cp_node) if cp_node else None
    new = (
        arrival_for(observation, request, node_request, cp_node, old, joined)
        if node_request.joins
        else None
    )
    return Replacement(old, new, node_request.in_place)


def arrival_for(
    observation: Observation,
    request: Request,
    node_request: NodeRequest,
    cp_node: ControlPlaneNode | None,
    old: Departure | None,
    joined: ControlPlaneNode | None = None,
) -> Arrival:
    key = node_request.host or node_request.target or ""
    zone = request.zones.get(key) or request.zones.get("")
    address = canonical(request.addresses.get(key) or request.addresses.get("") or "")
    if machine := observation.cluster.inventory.named((node_request.host or "").rpartition("@")[2]):
        zone = zone or machine.zone
        access_ip = machine.access_ip if observation.cluster.is_external else None
        address = address or access_ip or machine.ip or ""
    if node_request.in_place and old:
        report = observation.report(old.address)
        new = Arrival(
            old.name, old.name if cp_node and cp_node.node else "", address or old.address
        )
        zone = zone or (cp_node.zone if cp_node else None)
    else:
        report = observation.newcomers.get(node_request.host or "", observation.report(""))
        new = Arrival(node_request.host, address=address)
    if joined:
        new, zone = Arrival(node_request.host, joined.name, joined.address), zone or joined.zone
    planes = [node for node in observation.cluster.nodes if CONTROL_PLANE_LABEL in node.labels]
    if cp_node and cp_node.node:
        new = replace(
            new,
            node_metadata=node_metadata_of(
                cp_node.node, same_machine=node_request.in_place, peers=planes
            ),
        )
    elif not joined:
        new = replace(new, node_metadata=agreed_metadata(planes))
    if isinstance(report, HostFacts):
        new = replace(
            new,
            name=new.name or report.hostname.lower(),
            address=new.address or report.peer_facing_address,
            machine_id=report.machine_id,
        )
    return replace(new, zone=zone)


def departure_of(observation: Observation, cp_node: ControlPlaneNode) -> Departure:
    member, node, config = cp_node.member, cp_node.node, observation.cluster.config
    old = Departure(
        name=cp_node.name,
        address=cp_node.address,
        data_dir=(node and node.data_dir) or (config.data_dir if config else DEFAULT_DATA_DIR),
        member_id=member.id if member else None,
        member_name=member.name if member else "",
        node_uid=node.uid if node else None,
        machine_id=node.machine_id or None if node else None,
        was_cordoned=bool(node and node.cordoned),
        was_rival=any(
            o.was_rival and o.address == cp_node.address for _, o in unerased(observation.cluster)
        ),
    )
    if not (facts := observation.departing_host(old)):
        return old
    # A host proved by its CA loses that proof when it is reset.
    return replace(old, machine_id=facts.machine_id, data_dir=facts.data_dir or old.data_dir)
