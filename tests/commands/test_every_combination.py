"""The guards against a naive second implementation, for every cluster of up to seven members.

Members of one role and health are interchangeable, so a cluster is a multiset of kinds.
"""

from itertools import combinations_with_replacement

import pytest

from kubectl_etcd.commands.membership.guards import GUARDS
from kubectl_etcd.core.model.members import Health
from kubectl_etcd.core.safety.judge import judge
from kubectl_etcd.core.safety.verdicts import refusals
from tests import world
from tests.commands import naive
from tests.commands.naive import Peer
from tests.commands.test_scenarios import case_for

ARITHMETIC = (
    "quorum",
    "unhealthy-member",
    "pending-learner",
    "last-member",
    "last-api-server",
    "no-fault-tolerance",
)
ARITHMETIC_GUARDS = {guard: GUARDS.get(guard, ()) for guard in ARITHMETIC}
COMMANDS = {
    "remove": "remove {} --no-snapshot",
    "replace": "replace {} --with cp9 --no-snapshot",
    "rebuild": "replace {} --in-place --no-snapshot",
    "move-leader": "move-leader {}",
}


def clusters(voters, learners):
    def kinds(role, count):
        return combinations_with_replacement([Peer(role, h.value) for h in Health], count)

    for followers in kinds("follower", voters):
        for rest in kinds("learner", learners):
            yield [*followers, *rest]
            # Any voter may be the one that the others take for their leader.
            for leader in set(followers):
                yield [Peer("leader", leader.health), *naive.without(followers, leader), *rest]


def check(peers):
    names = {peer: f"cp{number}" for number, peer in enumerate(peers, 1)}
    nodes = {
        f"cp{number}": {"health": peer.health, "learner": peer.role == "learner"}
        for number, peer in enumerate(peers, 1)
    }
    leader = next((name for peer, name in names.items() if peer.role == "leader"), None)
    observation = world.observation({"nodes": nodes, "leader": leader})
    trials = [("add", None, "add cp9 --no-snapshot")]
    for operation, line in COMMANDS.items():
        trials += [(operation, peer, line.format(name)) for peer, name in names.items()]
    for operation, target, line in trials:
        case = case_for(observation, line)
        refused = {verdict.guard for verdict in refusals(judge(ARITHMETIC_GUARDS, case, ()))}
        assert refused == naive.refusals(peers, operation, target), (peers, line)
    return len(trials)


def shape(voters, learners):
    """All of them take too long for CI. etcd's default limit is one learner."""
    is_large = voters + learners > 4
    marks = [pytest.mark.slow if learners > 1 else pytest.mark.thorough] * is_large
    return pytest.param(voters, learners, marks=marks)


SHAPES = [shape(voters, learners) for voters in range(1, 8) for learners in range(8 - voters)]


@pytest.mark.parametrize(("voters", "learners"), SHAPES)
def test_guards_agree_with_the_naive_implementation(voters, learners):
    assert sum(map(check, clusters(voters, learners))) > 0
