"""Turns a request into an intent, with the roles that each host takes or gives up."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import count

from kubectl_etcd.core.addresses import host_of
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Arrival, Departure, Intent, Request, Role, Swap, Wish
from kubectl_etcd.core.inventory import Inventory, Machine
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.members import Etcd, Member
from kubectl_etcd.core.pinning import arrival_for, departure_of, intent_of
from kubectl_etcd.core.strays import unerased
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.targets import matching, resolve


def remnant(cluster: Cluster, target: str) -> Departure | None:
    """A host with no member left, which a list, the events cluster or a record still knows."""
    if matching(cluster, target):
        return None
    machine = cluster.inventory.named(target)
    address = (machine.address if machine else host_of(target)) or ""
    known = next((old for _, old in unerased(cluster) if old.answers_to(target)), None)
    if known or servers.is_listed(cluster, address) or _member_at(cluster.events, address):
        return known or Departure(machine.name if machine else address, address, "")
    return None


def pin(survey: Survey, request: Request, operation_id: str, operator: str) -> Intent:
    cluster, swaps, adopted = survey.cluster, list[Swap](), set[int]()
    for wish in request.wishes:
        seat, old = _departure(survey, wish, request.role)
        new = arrival_for(survey, request, wish, seat, old) if wish.joins else None
        if new:
            taken = [swap.new.member_name for swap in swaps if swap.new]
            present = None if old else _member_at(cluster.etcd, new.address)
            name = old.member_name if old and wish.in_place else present.name if present else ""
            roles = _roles(cluster, request.role, new, old)
            new = replace(new, roles=roles, member_name=name or _member_name(cluster, new, taken))
        if new and not old:  # adding a voter again only brings the lists up to date
            found = (_member_at(etcd, new.address) for etcd in (cluster.etcd, cluster.events))
            adopted |= {member.id for member in found if member and member.is_healthy_voter}
        swaps.append(Swap(old, new, wish.in_place))
    return intent_of(cluster, request, tuple(swaps), adopted, operation_id, operator)


def _departure(
    survey: Survey, wish: Wish, role: Role | None
) -> tuple[Seat | None, Departure | None]:
    cluster = survey.cluster
    if not wish.target:
        return None, None
    if old := remnant(cluster, wish.target):
        seat, facts = None, survey.departing_host(old)
        old = replace(old, machine_id=facts.machine_id) if facts else old
    else:
        seat = resolve(cluster, wish.target)
        old = departure_of(survey, seat)
    is_plane = bool(seat and seat.node and seat.node.is_control_plane)
    if role is Role.CONTROL_PLANE:
        if not is_plane and wish.joins:
            raise BadInput(f"{old.name} is no control-plane node.")
        uid = old.node_uid if is_plane else None
        return seat, replace(old, member_id=None, member_name="", node_uid=uid, keeps=Role.ETCD)
    if role and wish.joins and not wish.in_place and old.member_id is None:
        raise BadInput(f"{old.name} has no etcd member.")
    events = _member_at(cluster.events, old.address)
    old = replace(old, events_member_id=events.id if events else None)
    # A worker that happens to run a member is never drained or reset.
    is_kept = role is Role.ETCD or (seat and seat.node and not is_plane)
    return seat, replace(old, node_uid=None, keeps=Role.CONTROL_PLANE) if is_kept else old


def _member_at(etcd: Etcd | None, address: str) -> Member | None:
    return next((m for m in (etcd.members if etcd else ()) if address in m.all_addresses), None)


def _machine_of(inventory: Inventory, new: Arrival) -> Machine | None:
    return inventory.named((new.host or "").rpartition("@")[2]) or inventory.at(new.address)


def _roles(
    cluster: Cluster, chosen: Role | None, new: Arrival, old: Departure | None
) -> tuple[Role, ...]:
    if chosen:
        return (chosen,)
    if old:
        has = {
            Role.ETCD: old.member_id is not None or not old.node_uid,
            Role.CONTROL_PLANE: old.node_uid,
        }
        return tuple(role for role in Role if has[role])
    inventory, planes = cluster.inventory, [n for n in cluster.nodes if n.is_control_plane]
    machine = _machine_of(inventory, new)
    roles = [role for role in Role if machine in inventory.groups[role]]
    if not roles:
        hosts = (cluster.seat_of(member).node for member in cluster.etcd.voters)
        roles = list(Role) if all(node in planes for node in hosts) else [Role.ETCD]
    is_plane = any(new.address in node.all_addresses for node in planes)
    return tuple(r for r in roles if r is Role.ETCD or not is_plane) or (Role.CONTROL_PLANE,)


def _member_name(cluster: Cluster, new: Arrival, taken: Collection[str]) -> str:
    names = {*taken, *(member.name for member in cluster.etcd.members if member.name)}
    inventory = cluster.inventory
    machine = _machine_of(inventory, new)
    numbers = [int(found[1]) for name in names if (found := re.fullmatch(r"etcd(\d+)", name))]
    planned = inventory.member_names.get(machine.name) if machine and numbers else None
    wished = (machine.member_name if machine else None) or planned or ("" if numbers else new.name)
    numbered = (f"etcd{number}" for number in count(max(numbers, default=0) + 1))
    return wished if wished and wished not in names else next(numbered)


def pattern_for(
    survey: Survey, new: Arrival, *, is_events: bool = False
) -> tuple[Seat, HostFacts] | None:
    """The healthy member that a new one is modelled on: for choice, one with the CA's key."""
    donors = [
        (seat, facts)
        for seat in survey.cluster.seats
        if seat.is_healthy_voter and seat.address != new.address
        if (facts := survey.seat_host(seat)) and (own := facts.installation(is_events=is_events))
        if own.is_understood
    ]
    return max(donors, key=lambda donor: donor[1].has_etcd_ca_key, default=None)
