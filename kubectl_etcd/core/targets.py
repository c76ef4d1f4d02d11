"""From a word on the command line to exactly one control-plane node."""

from kubectl_etcd.core import advice
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.addresses import canonical, host_of
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import is_id
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.core.words import command, listed


def matching(cluster: Cluster, target: str) -> list[ControlPlaneNode]:
    return [cp_node for cp_node in cluster.cp_nodes if _matches(cp_node, target)]


def resolve(cluster: Cluster, target: str) -> ControlPlaneNode:
    cp_nodes = matching(cluster, target)
    if not cp_nodes and not cluster.etcd.is_available:
        # It may be in an operation's record, which only a quorum can read.
        objection = advice.without_quorum(cluster)
        raise Refused.by("quorum", objection.message, objection.fix)
    if not cp_nodes:
        known = listed(cp_node.name for cp_node in cluster.cp_nodes)
        raise BadInput(f"{target!r} is no control-plane node or etcd member. There are {known}.")
    if len(cp_nodes) > 1:
        raise Refused.by(
            "ambiguous-target",
            f"{target!r} matches {listed(map(_describe, cp_nodes))}.\n"
            "Name a member by its ID, or a Node by its address. To see both:",
            "kubectl etcd status -o wide",
        )
    return cp_nodes[0]


def _matches(cp_node: ControlPlaneNode, target: str) -> bool:
    member, node = cp_node.member, cp_node.node
    names = [holder.name for holder in (node, member) if holder and holder.name]
    if canonical(target) in map(canonical, filter(None, (*names, cp_node.alias))):
        return True
    if member:
        return is_id(target, member.id) or host_of(target) in filter(None, member.addresses)
    return host_of(target) == cp_node.address


def _describe(cp_node: ControlPlaneNode) -> str:
    what = f"member {cp_node.member.hex_id}" if cp_node.member else f"Node {cp_node.name}"
    return f"{what} at {cp_node.address}"


def next_leader(cluster: Cluster, target: str | None) -> Member:
    """The member to lead: the one named, or the follower that is best placed to."""
    if target:
        cp_node = resolve(cluster, target)
        if not cp_node.member:
            message = (
                f"{cp_node.name} has no etcd member, so it cannot lead.\nTo choose the best voter:"
            )
            raise Refused.by("unhealthy-member", message, command("move-leader"))
        return cp_node.member

    def merit(member: Member) -> tuple[bool, bool, bool, int]:
        cp_node = cluster.cp_node_of(member)
        is_cordoned = bool(cp_node.node and cp_node.node.cordoned)
        return member.is_healthy_voter, cp_node.serves_api, not is_cordoned, -(member.lag or 0)

    followers = [member for member in cluster.etcd.voters if member.id != cluster.etcd.leader]
    if not followers:
        message = "the leader is the only voter.\nAdd another node first:"
        raise Refused.by("last-member", message, "kubectl etcd add HOST")
    return max(followers, key=merit)
