"""From a word on the command line to exactly one seat."""

from kubectl_etcd.core import advice
from kubectl_etcd.core.addresses import canonical, host_of
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.intent import is_id
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.verdicts import Refused
from kubectl_etcd.core.words import command, listed


def matching(cluster: Cluster, target: str) -> list[Seat]:
    return [seat for seat in cluster.seats if _matches(seat, target)]


def resolve(cluster: Cluster, target: str) -> Seat:
    seats = matching(cluster, target)
    if not seats and not cluster.etcd.is_available:
        # It may be in an operation's record, which only a quorum can read.
        objection = advice.without_quorum(cluster)
        raise Refused.by("quorum", objection.message, objection.fix)
    if not seats:
        known = listed(seat.name for seat in cluster.seats)
        raise BadInput(f"{target!r} is no control-plane node or etcd member. There are {known}.")
    if len(seats) > 1:
        raise Refused.by(
            "ambiguous-target",
            f"{target!r} matches {listed(map(_describe, seats))}.\n"
            "Name a member by its ID, or a Node by its address. To see both:",
            "kubectl etcd status -o wide",
        )
    return seats[0]


def _matches(seat: Seat, target: str) -> bool:
    member, node = seat.member, seat.node
    names = [holder.name for holder in (node, member) if holder and holder.name]
    if canonical(target) in map(canonical, filter(None, (*names, seat.alias))):
        return True
    if member:
        return is_id(target, member.id) or host_of(target) in filter(None, member.addresses)
    return host_of(target) == seat.address


def _describe(seat: Seat) -> str:
    what = f"member {seat.member.hex_id}" if seat.member else f"Node {seat.name}"
    return f"{what} at {seat.address}"


def heir(cluster: Cluster, target: str | None) -> Member:
    """The member to lead: the one named, or the follower that is best placed to."""
    if target:
        seat = resolve(cluster, target)
        if not seat.member:
            message = (
                f"{seat.name} has no etcd member, so it cannot lead.\nTo choose the best voter:"
            )
            raise Refused.by("unhealthy-member", message, command("move-leader"))
        return seat.member

    def merit(member: Member) -> tuple[bool, bool, bool, int]:
        seat = cluster.seat_of(member)
        is_cordoned = bool(seat.node and seat.node.cordoned)
        return member.is_healthy_voter, seat.serves_api, not is_cordoned, -(member.lag or 0)

    followers = [member for member in cluster.etcd.voters if member.id != cluster.etcd.leader]
    if not followers:
        message = "the leader is the only voter.\nAdd another node first:"
        raise Refused.by("last-member", message, "kubectl etcd add HOST")
    return max(followers, key=merit)
