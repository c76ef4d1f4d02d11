"""Turns a request into an intent: a new one, or the recorded one that it continues."""

from dataclasses import replace
from datetime import timedelta

from kubectl_etcd.core.addresses import canonical
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Arrival, Departure, Intent, Request, Role, Swap, Wish
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.marks import agreed_marks, marks_of
from kubectl_etcd.core.members import Health
from kubectl_etcd.core.nodes import CONTROL_PLANE_LABEL, DEFAULT_DATA_DIR
from kubectl_etcd.core.quorum import fatal_zones
from kubectl_etcd.core.strays import unerased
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
    arrived = [_seat_of(cluster, intent, arrival) for arrival in intent.arrivals]
    targets = [s for wish in request.wishes if wish.target for s in matching(cluster, wish.target)]

    def has_left(seat: Seat) -> bool:
        if intent.role is Role.CONTROL_PLANE:
            return not seat.node
        return intent.role is Role.ETCD and not seat.member

    is_relisted = intent.is_external and bool(servers.pending(cluster, intent.departures, None))
    return not is_relisted and all(arrived) and all(s in arrived or has_left(s) for s in targets)


def _seat_of(cluster: Cluster, intent: Intent, arrival: Arrival) -> Seat | None:
    """If it is healthy."""
    if Role.ETCD not in arrival.roles:
        return next((s for s in cluster.seats if s.name == arrival.name and s.serves_api), None)
    member = intent.newcomer(arrival, cluster.etcd)
    return cluster.seat_of(member) if member and member.is_healthy_voter else None


def pin(survey: Survey, request: Request, operation_id: str, operator: str) -> Intent:
    cluster = survey.cluster
    joined = _joined_already(survey, request)
    swaps = tuple(_swap(survey, request, wish, joined.get(wish)) for wish in request.wishes)
    adopted = {seat.member.id for seat in joined.values() if seat.member}
    return intent_of(cluster, request, swaps, adopted, operation_id, operator)


def _waiting_learners(cluster: Cluster, swaps: tuple[Swap, ...]) -> set[int]:
    """One that waits at a newcomer's address, such as a failed join leaves, becomes its own."""
    addresses = {swap.new.address for swap in swaps if swap.new and swap.new.host}
    leaving = {swap.old.member_id for swap in swaps if swap.old}
    return {
        member.id
        for member in cluster.all_members
        if member.is_learner and member.health is Health.UNSTARTED
        if addresses & set(member.addresses) and member.id not in leaving
    }


def pin_stray(
    cluster: Cluster, request: Request, stray: Departure, operation_id: str, operator: str
) -> Intent:
    return intent_of(cluster, request, (Swap(stray),), set(), operation_id, operator)


def intent_of(
    cluster: Cluster,
    request: Request,
    swaps: tuple[Swap, ...],
    adopted: set[int],
    operation_id: str,
    operator: str,
) -> Intent:
    olds = [(s.old.address, s.old.member_id, s.old.node_uid) for s in swaps if s.old]
    if len(set(olds)) < len(olds):
        raise BadInput("The same node is named twice.")
    adopted = adopted | _waiting_learners(cluster, swaps)
    return Intent(
        id=operation_id,
        words=request.words,
        cluster_id=cluster.etcd.cluster_id,
        swaps=swaps,
        prior_members=tuple(m.id for m in cluster.all_members if m.id not in adopted),
        survived_any_zone=fatal_zones(cluster.voter_zones) == (),
        started_by=operator,
        started_at=cluster.now,
        is_external=cluster.is_external,
        role=request.role,
    )


def _joined_already(survey: Survey, request: Request) -> dict[Wish, Seat]:
    """Replacements that the operator has made voters by hand."""
    cluster = survey.cluster
    leaving = [resolve(cluster, wish.target) for wish in request.wishes if wish.target]
    found = {}
    for wish in (wish for wish in request.wishes if wish.target and wish.host):
        report = survey.newcomers.get(wish.host or "")
        if isinstance(report, HostFacts):
            seats = [seat for seat in cluster.seats if not survey.doubt_about_seat(seat, report)]
        else:
            seats = matching(cluster, (wish.host or "").rpartition("@")[2])
        if len(seats) == 1 and seats[0].is_healthy_voter and seats[0] not in leaving:
            found[wish] = seats[0]
    if len({seat.address for seat in found.values()}) < len(found):
        raise BadInput("The same new node is named twice.")
    # One that would leave an even number is taken for a slip, and refused as a member.
    return found if (len(cluster.etcd.voters) - len(found)) % 2 else {}


def _swap(survey: Survey, request: Request, wish: Wish, joined: Seat | None) -> Swap:
    seat = resolve(survey.cluster, wish.target) if wish.target else None
    old = departure_of(survey, seat) if seat else None
    new = arrival_for(survey, request, wish, seat, old, joined) if wish.joins else None
    return Swap(old, new, wish.in_place)


def arrival_for(
    survey: Survey,
    request: Request,
    wish: Wish,
    seat: Seat | None,
    old: Departure | None,
    joined: Seat | None = None,
) -> Arrival:
    key = wish.host or wish.target or ""
    zone = request.zones.get(key) or request.zones.get("")
    address = canonical(request.addresses.get(key) or request.addresses.get("") or "")
    if machine := survey.cluster.inventory.named((wish.host or "").rpartition("@")[2]):
        zone = zone or machine.zone
        access_ip = machine.access_ip if survey.cluster.is_external else None
        address = address or access_ip or machine.ip or ""
    if wish.in_place and old:
        report = survey.report(old.address)
        new = Arrival(old.name, old.name if seat and seat.node else "", address or old.address)
        zone = zone or (seat.zone if seat else None)
    else:
        report = survey.newcomers.get(wish.host or "", survey.report(""))
        new = Arrival(wish.host, address=address)
    if joined:
        new, zone = Arrival(wish.host, joined.name, joined.address), zone or joined.zone
    planes = [node for node in survey.cluster.nodes if CONTROL_PLANE_LABEL in node.labels]
    if seat and seat.node:
        new = replace(new, marks=marks_of(seat.node, same_machine=wish.in_place, peers=planes))
    elif not joined:
        new = replace(new, marks=agreed_marks(planes))
    if isinstance(report, HostFacts):
        new = replace(
            new,
            name=new.name or report.hostname.lower(),
            address=new.address or report.peer_facing_address,
            machine_id=report.machine_id,
        )
    return replace(new, zone=zone)


def departure_of(survey: Survey, seat: Seat) -> Departure:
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
        was_rival=any(
            o.was_rival and o.address == seat.address for _, o in unerased(survey.cluster)
        ),
    )
    if not (facts := survey.departing_host(old)):
        return old
    # A host proved by its CA loses that proof when it is reset.
    return replace(old, machine_id=facts.machine_id, data_dir=facts.data_dir or old.data_dir)
