"""Turns a request into an intent, with the roles that each host takes or gives up."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import count

from kubectl_etcd.commands.membership.plan.pinning import arrival_for, departure_of, intent_of
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import (
    Arrival,
    Departure,
    Intent,
    NodeRequest,
    Replacement,
    Request,
    Role,
)
from kubectl_etcd.core.model.inventory import Inventory, Machine
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import Etcd, Member
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.strays import unerased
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


def pin(observation: Observation, request: Request, operation_id: str, operator: str) -> Intent:
    cluster, replacements, adopted = observation.cluster, list[Replacement](), set[int]()
    for node_request in request.node_requests:
        cp_node, old = _departure(observation, node_request, request.role)
        new = (
            arrival_for(observation, request, node_request, cp_node, old)
            if node_request.joins
            else None
        )
        if new:
            taken = [replacement.new.member_name for replacement in replacements if replacement.new]
            present = None if old else _member_at(cluster.etcd, new.address)
            name = (
                old.member_name
                if old and node_request.in_place
                else present.name
                if present
                else ""
            )
            roles = _roles(cluster, request.role, new, old)
            new = replace(new, roles=roles, member_name=name or _member_name(cluster, new, taken))
        if new and not old:  # adding a voter again only brings the lists up to date
            found = (_member_at(etcd, new.address) for etcd in (cluster.etcd, cluster.events))
            adopted |= {member.id for member in found if member and member.is_healthy_voter}
        replacements.append(Replacement(old, new, node_request.in_place))
    return intent_of(cluster, request, tuple(replacements), adopted, operation_id, operator)


def _departure(
    observation: Observation, node_request: NodeRequest, role: Role | None
) -> tuple[ControlPlaneNode | None, Departure | None]:
    cluster = observation.cluster
    if not node_request.target:
        return None, None
    if old := remnant(cluster, node_request.target):
        cp_node, facts = None, observation.departing_host(old)
        old = replace(old, machine_id=facts.machine_id) if facts else old
    else:
        cp_node = resolve(cluster, node_request.target)
        old = departure_of(observation, cp_node)
    is_plane = bool(cp_node and cp_node.node and cp_node.node.is_control_plane)
    if role is Role.CONTROL_PLANE:
        if not is_plane and node_request.joins:
            raise BadInput(f"{old.name} is no control-plane node.")
        uid = old.node_uid if is_plane else None
        return cp_node, replace(old, member_id=None, member_name="", node_uid=uid, keeps=Role.ETCD)
    if role and node_request.joins and not node_request.in_place and old.member_id is None:
        raise BadInput(f"{old.name} has no etcd member.")
    events = _member_at(cluster.events, old.address)
    old = replace(old, events_member_id=events.id if events else None)
    # A worker that happens to run a member is never drained or reset.
    is_kept = role is Role.ETCD or (cp_node and cp_node.node and not is_plane)
    return cp_node, replace(old, node_uid=None, keeps=Role.CONTROL_PLANE) if is_kept else old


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
        hosts = (cluster.cp_node_of(member).node for member in cluster.etcd.voters)
        roles = list(Role) if all(node in planes for node in hosts) else [Role.ETCD]
    is_plane = any(new.address in node.all_addresses for node in planes)
    return tuple(r for r in roles if r is Role.ETCD or not is_plane) or (Role.CONTROL_PLANE,)


def _member_name(cluster: Cluster, new: Arrival, taken: Collection[str]) -> str:
    names = {*taken, *(member.name for member in cluster.etcd.members if member.name)}
    inventory = cluster.inventory
    machine = _machine_of(inventory, new)
    numbers = [int(found[1]) for name in names if (found := re.fullmatch(r"etcd(\d+)", name))]
    planned = inventory.member_names.get(machine.name) if machine and numbers else None
    requested = (
        (machine.member_name if machine else None) or planned or ("" if numbers else new.name)
    )
    numbered = (f"etcd{number}" for number in count(max(numbers, default=0) + 1))
    return requested if requested and requested not in names else next(numbered)
