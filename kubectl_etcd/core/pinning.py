"""Turns a request into an intent: a new one, or the recorded one that it continues."""

from dataclasses import replace
from datetime import timedelta

from kubectl_etcd.core.addresses import canonical
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Arrival, Departure, Intent, Request, Swap, Wish
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.members import Health
from kubectl_etcd.core.nodes import DEFAULT_DATA_DIR
from kubectl_etcd.core.quorum import fatal_zones
from kubectl_etcd.core.survey import Survey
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
    is_rebuild = any(swap.in_place for swap in intent.swaps)
    if is_rebuild and cluster.now - intent.finished_at > REBUILD_IS_RECENT:
        return False
    if any(not wish.target and not wish.host for wish in request.wishes):
        return False  # a bare `add` always asks for one more
    newcomers = [intent.newcomer(arrival, cluster.etcd) for arrival in intent.arrivals]
    targets = [s for wish in request.wishes if wish.target for s in matching(cluster, wish.target)]
    return all(member and member.is_healthy_voter for member in newcomers) and all(
        seat.member and seat.member in newcomers for seat in targets
    )


def pin(survey: Survey, request: Request, operation_id: str, operator: str) -> Intent:
    cluster = survey.cluster
    swaps = tuple(_swap(survey, request, wish) for wish in request.wishes)
    olds = [(swap.old.member_id, swap.old.node_uid) for swap in swaps if swap.old]
    if len(set(olds)) < len(olds):
        raise BadInput("The same node is named twice.")
    addresses = {swap.new.address for swap in swaps if swap.new and swap.new.host}
    leaving = {swap.old.member_id for swap in swaps if swap.old}
    # kubeadm adopts a learner that waits at the newcomer's address, such as a failed join leaves.
    adopted = {
        member.id
        for member in cluster.etcd.members
        if member.is_learner and member.health is Health.UNSTARTED
        if addresses & set(member.addresses) and member.id not in leaving
    }
    return Intent(
        id=operation_id,
        words=request.words,
        cluster_id=cluster.etcd.cluster_id,
        swaps=swaps,
        prior_members=tuple(m.id for m in cluster.etcd.members if m.id not in adopted),
        survived_any_zone=fatal_zones(cluster.voter_zones) == (),
        started_by=operator,
        started_at=cluster.now,
    )


def _swap(survey: Survey, request: Request, wish: Wish) -> Swap:
    seat = resolve(survey.cluster, wish.target) if wish.target else None
    old = _departure(survey, seat) if seat else None
    if not wish.joins:
        return Swap(old)
    key = wish.host or wish.target or ""
    zone = request.zones.get(key) or request.zones.get("")
    address = canonical(request.addresses.get(key) or request.addresses.get("") or "")
    if wish.in_place and seat and old:
        report = survey.report(old.address)
        new = Arrival(old.name, old.name if seat.node else "", address or old.address)
        zone = zone or seat.zone
    else:
        report = survey.newcomers.get(wish.host or "", survey.report(""))
        new = Arrival(wish.host, address=address)
    if isinstance(report, HostFacts):
        new = replace(
            new,
            name=new.name or report.hostname.lower(),
            address=new.address or report.peer_facing_address,
            machine_id=report.machine_id,
        )
    return Swap(old, replace(new, zone=zone), wish.in_place)


def _departure(survey: Survey, seat: Seat) -> Departure:
    member, node, config = seat.member, seat.node, survey.cluster.config
    old = Departure(
        name=seat.name,
        address=seat.address,
        data_dir=(node and node.data_dir) or (config.data_dir if config else DEFAULT_DATA_DIR),
        member_id=member.id if member else None,
        member_name=member.name if member else "",
        node_uid=node.uid if node else None,
        machine_id=node.machine_id or None if node else None,
        was_cordoned=bool(node and node.cordoned),
    )
    # A host proved by its CA loses that proof when it is reset.
    facts = survey.departing_host(old)
    return replace(old, machine_id=facts.machine_id) if facts else old
