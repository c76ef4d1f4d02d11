"""A second opinion on the arithmetic guards, written for plainness and sharing no code with them.

It never plans. It lists the memberships that an operation passes through, and finds majorities
by counting heads.
"""

from typing import NamedTuple


class Peer(NamedTuple):
    role: str  # leader, follower or learner
    health: str


NEW = Peer("follower", "healthy")


def voters(peers):
    return [peer for peer in peers if peer.role != "learner"]


def serves(peers):
    up = [peer for peer in voters(peers) if peer.health == "healthy"]
    down = [peer for peer in voters(peers) if peer.health != "healthy"]
    return len(up) > len(down)


def without(peers, peer):
    rest = list(peers)
    rest.remove(peer)
    return rest


def survives_a_failure(peers):
    victims = [peer for peer in voters(peers) if peer.health == "healthy"]
    return all(serves([*without(peers, v), Peer(v.role, "unreachable")]) for v in victims)


def memberships(peers, operation, target):
    if operation == "add":
        return [[*peers, NEW]]
    if operation == "move-leader":
        return [list(peers)]
    rest = without(peers, target)
    if operation == "remove":
        return [rest]
    may_be_voting = target.role != "learner" and target.health in ("healthy", "slow", "unknown")
    if operation == "replace" and may_be_voting:
        return [[*peers, NEW], [*rest, NEW]]
    return [rest, [*rest, NEW]]


def refusals(peers, operation, target):
    states, refused = memberships(peers, operation, target), set()
    others = list(peers) if operation in ("add", "move-leader") else without(peers, target)
    is_leaving = len(others) < len(peers)
    is_good_voter = target is not None and target.role != "learner" and target.health == "healthy"

    if not serves(peers) or any(voters(state) and not serves(state) for state in states):
        refused.add("quorum")
    if any(not voters(state) for state in states):
        refused.add("last-member")
    if operation in ("add", "replace", "rebuild"):
        if any(peer.health != "healthy" for peer in voters(others)):
            refused.add("unhealthy-member")
        if any(peer.role == "learner" for peer in others):
            refused.add("pending-learner")
    if is_leaving and target.health == "unknown":
        refused.add("unhealthy-member")
    if is_leaving and target.health == "slow" and target.role != "learner":
        refused.add("unhealthy-member")
    if operation == "move-leader" and not is_good_voter:
        refused.add("unhealthy-member")
    if is_leaving and is_good_voter:
        if operation != "replace" and not any(p.health == "healthy" for p in voters(others)):
            refused.add("last-api-server")
        judged = states if operation == "rebuild" else states[-1:]
        if any(serves(state) and not survives_a_failure(state) for state in judged):
            refused.add("no-fault-tolerance")
    return refused
