"""Slow is not dead and unknown is not yes, whatever the health of up to five voters."""

import re
from dataclasses import replace
from itertools import combinations_with_replacement

import pytest

from kubectl_etcd.cli.status_view import quorum_line
from kubectl_etcd.commands.check.findings import audit_findings
from kubectl_etcd.commands.check.takedown import takedown
from kubectl_etcd.commands.membership.guards import GUARDS
from kubectl_etcd.core.findings import findings
from kubectl_etcd.core.model.members import Rival
from kubectl_etcd.core.safety.judge import judge
from tests import world
from tests.commands.test_scenarios import case_for, output_of

STATES = ("healthy", "unhealthy", "slow", "unknown", "unreachable")
WELL = {"nodes": {"cp1": {}, "cp2": {}, "cp3": {}}}


def every_cluster(sizes=(1, 2, 3, 4, 5)):
    for size in sizes:
        for states in combinations_with_replacement(STATES, size):
            health = {f"cp{number}": state for number, state in enumerate(states, 1)}
            yield health, {"nodes": {name: {"health": state} for name, state in health.items()}}


def verdicts(description):
    cluster = world.observation(description).cluster
    return [takedown(cluster, cp_node)[0] for cp_node in cluster.cp_nodes]


def test_only_the_dead_that_can_be_spared_are_advised_to_go():
    advised = 0
    for health, description in every_cluster():
        found = audit_findings(world.audit(world.observation(description), {}))
        fixes = "\n".join(finding.fix for finding in found)
        names = set(re.findall(r"etcd (?:replace|remove) (\S+)", fixes))
        assert {health[name] for name in names} <= {"unreachable"}, health
        assert not names or 2 * [*health.values()].count("healthy") > len(health), health
        advised += len(names)
    assert advised


def test_quorum_is_said_to_hold_only_with_a_healthy_majority():
    for health, description in every_cluster():
        is_majority = 2 * [*health.values()].count("healthy") > len(health)
        cluster = world.observation(description).cluster
        assert ("holds" in quorum_line(cluster)) == is_majority, health
        assert ("quorum" in {finding.id for finding in findings(cluster)}) != is_majority, health


def test_a_node_can_go_down_only_if_the_others_are_a_healthy_majority():
    for health, description in every_cluster():
        for name, verdict in zip(health, verdicts(description), strict=True):
            others = [state for other, state in health.items() if other != name]
            assert (verdict == "yes") == (2 * others.count("healthy") > len(health)), health


@pytest.mark.parametrize(
    "doubt",
    [
        {"api_error": "it does not answer"},
        {"identity_error": "the read timed out"},
        {"records_error": "the read timed out"},
        {"foreign": True},
        {"lock": "ops@desk is running a change"},
        {"nodes": {name: {"withheld": True} for name in WELL["nodes"]}},
        {"nodes": {name: {"api": False} for name in WELL["nodes"]}},
    ],
)
def test_what_was_not_seen_lets_no_node_go_down(doubt):
    assert verdicts(WELL | doubt) == ["unknown"] * 3


@pytest.mark.parametrize(
    ("doubt", "guard", "outcome"),
    [
        ({}, "split-brain", "passed"),
        ({"identity_error": "the read timed out"}, "split-brain", "refused"),
        ({"api_error": "it does not answer"}, "split-brain", "not-checked"),
        ({"alarms": {"cp3": "CORRUPT"}}, "split-brain", "not-checked"),
        ({"nodes": WELL["nodes"] | {"cp3": {"health": "slow"}}}, "split-brain", "not-checked"),
        ({"alarms": {"cp3": "CORRUPT"}}, "locked", "not-checked"),
        ({"api_error": "it does not answer"}, "unsupported-version", "not-checked"),
    ],
)
def test_a_guard_passes_only_on_what_it_has_read(doubt, guard, outcome):
    case = case_for(world.observation(WELL | doubt), "move-leader cp2")
    assert {v.guard: v.outcome for v in judge(GUARDS, case, [guard])}[guard] == outcome


@pytest.mark.parametrize(
    "line", ["move-leader", "move-leader cp3", "remove cp3", "replace cp3 --in-place", "defrag"]
)
def test_no_refusal_advises_the_command_that_it_refuses(line):
    for health, description in every_cluster((3, 4)):
        printed = map(str.strip, output_of(description, line).splitlines())
        assert f"kubectl etcd {line}" not in printed, health


def beside_an_older_cluster(description):
    observation, old = (
        world.observation({"nodes": {"cp1": {}}} | description),
        world.observation(WELL).cluster.etcd,
    )
    rival = Rival(old.cluster_id, old.members, ("10.0.0.2",), has_quorum=False, is_ahead=True)
    etcd = replace(observation.cluster.etcd, rivals=(rival,))
    return replace(observation, cluster=replace(observation.cluster, etcd=etcd))


def split_brain_verdict(observation):
    return judge(GUARDS, case_for(observation, "move-leader cp1"), [])[0].outcome


def test_a_node_that_may_have_begun_anew_is_neither_changed_nor_grown():
    beside = beside_an_older_cluster({"api_error": "it serves an empty cluster"})
    etcd = replace(beside.cluster.etcd, rivals=())
    alone = replace(beside, cluster=replace(beside.cluster, etcd=etcd, api_is_empty=True))
    for observation in (beside, alone):
        found = findings(observation.cluster)
        assert [finding.id for finding in found] == ["split-brain", "api-unavailable"]
        assert "etcd remove" not in found[0].fix
        assert split_brain_verdict(observation) == "refused"


def test_a_cluster_restored_by_hand_is_not_taken_for_an_empty_one():
    observation = beside_an_older_cluster({})
    assert findings(observation.cluster)[0].fix == "kubectl etcd remove 10.0.0.2"
    assert split_brain_verdict(observation) == "passed"
