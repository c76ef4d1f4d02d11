"""Which Node belongs to which member. Only addresses count: a name is a hint."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.nodes import API_SERVER, Node
from kubectl_etcd.core.words import listed


@dataclass(frozen=True)
class ControlPlaneNode:
    """A place in the control plane: a member, a Node, or both."""

    member: Member | None
    node: Node | None
    evidence: str = ""
    conflict: str = ""
    is_stacked: bool = True
    # What an inventory says of its host.
    alias: str | None = None
    stated_zone: str | None = None

    @property
    def name(self) -> str:
        if self.node:
            return self.node.name
        own = (self.member.name or self.member.hex_id) if self.member else ""
        return self.alias or own

    @cached_property
    def address(self) -> str:
        if self.member:
            held = self.node.all_addresses if self.node else ()
            return max(self.member.all_addresses, key=held.__contains__, default="")
        return self.node.address if self.node else ""

    @property
    def all_addresses(self) -> set[str]:
        return {self.address, *(self.node.all_addresses if self.node else ())}

    @property
    def is_at_its_peer_url(self) -> bool:
        return not self.member or self.address in self.member.addresses

    @property
    def zone(self) -> str | None:
        return (self.node and self.node.zone) or self.stated_zone

    @cached_property
    def is_healthy_voter(self) -> bool:
        return bool(self.member and self.member.is_healthy_voter)

    @cached_property
    def serves_api(self) -> bool:
        if not self.node or API_SERVER not in self.node.pods:
            return False
        # A stacked API server needs its own member, whatever its pod's stale status says.
        if not (self.is_healthy_voter if self.is_stacked else self.node.ready):
            return False
        asked = self.node.api_is_ready
        return self.node.pods[API_SERVER].ready if asked is None else asked


def map_nodes(members: Sequence[Member], nodes: Sequence[Node]) -> tuple[ControlPlaneNode, ...]:
    holders = {member.id: _holders(member, nodes) for member in members}
    cp_nodes = [_cp_node(member, members, holders) for member in members]
    taken = {cp_node.node.uid for cp_node in cp_nodes if cp_node.node}
    for node in nodes:
        if node.is_control_plane and node.uid not in taken:
            claims = (s.conflict for s in cp_nodes if s.member and node in holders[s.member.id])
            cp_nodes.append(ControlPlaneNode(None, node, conflict=next(claims, "")))
    return tuple(sorted(cp_nodes, key=lambda cp_node: (not cp_node.node, cp_node.name)))


def _holders(member: Member, nodes: Sequence[Node]) -> list[Node]:
    # A worker may have been given a dead member's address. It is no part of that member.
    return [
        node
        for node in nodes
        if set(member.all_addresses) & set(node.all_addresses)
        and (node.is_control_plane or member.answers)
    ]


def _cp_node(
    member: Member, members: Sequence[Member], holders: dict[int, list[Node]]
) -> ControlPlaneNode:
    nodes = holders[member.id]
    if not nodes:
        return ControlPlaneNode(member, None)
    if len(nodes) > 1:
        names = listed(node.name for node in nodes)
        return ControlPlaneNode(
            member, None, conflict=f"Nodes {names} have member {member.hex_id}'s address"
        )
    node = nodes[0]
    claimants = [other.hex_id for other in members if node in holders[other.id]]
    if len(claimants) > 1:
        conflict = f"members {listed(claimants)} have an address of Node {node.name}"
        return ControlPlaneNode(member, None, conflict=conflict)
    address = ControlPlaneNode(member, node).address
    source = "etcd pod" if address in node.etcd_addresses else "Node address"
    if address not in member.addresses:
        source = "client URL"
    return ControlPlaneNode(member, node, evidence=f"{source} {address}")
