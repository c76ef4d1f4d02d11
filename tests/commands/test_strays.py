"""Hosts that were removed without being erased."""

from dataclasses import replace
from datetime import timedelta

import pytest

from kubectl_etcd.commands.membership.guards import GUARDS
from kubectl_etcd.commands.membership.plan import make_plan, pinning
from kubectl_etcd.core import strays
from kubectl_etcd.core.safety.case import Case
from kubectl_etcd.core.safety.judge import judge
from kubectl_etcd.core.safety.verdicts import refusals
from tests import world

BEFORE = world.observation({"nodes": {"cp1": {}, "cp2": {}, "cp3": {"health": "unreachable"}}})
OUTSIDE = {"member": False, "node": False}


def removal(days_ago, *, unerased):
    at = world.NOW - timedelta(days=days_ago)
    intent = replace(world.intent_for(BEFORE, "remove cp3"), started_at=at, finished_at=at)
    return intent.with_departures(lambda old: replace(old, is_unerased=unerased))


def afterwards(*records, cp3=OUTSIDE):
    observation = world.observation({"nodes": {"cp1": {}, "cp2": {}, "cp3": cp3}})
    return replace(observation, cluster=replace(observation.cluster, operations=records))


def test_it_is_remembered_until_it_is_erased_succeeded_or_long_gone():
    left = removal(2, unerased=True)
    assert strays.remembered(afterwards(left).cluster, "10.0.0.3").name == "cp3"
    for observation in (
        afterwards(left, removal(1, unerased=False)),
        afterwards(left, cp3={"id": 0xF3}),
        afterwards(removal(91, unerased=True)),
    ):
        assert strays.unerased(observation.cluster) == []


@pytest.mark.parametrize(
    ("cp3", "actions", "refused"),
    [
        (OUTSIDE, ["erase"], []),
        (OUTSIDE | {"host": {"machine": "reinstalled"}}, [], []),
        (OUTSIDE | {"host": {"foreign": True}}, [], []),
        (OUTSIDE | {"host": {"installed": False, "runs_etcd": True, "leftovers": ["x"]}}, [], []),
        ({"worker": True}, [], []),
        (OUTSIDE | {"host": "denied"}, [], ["host-access"]),
    ],
)
def test_only_the_very_machine_is_erased(cp3, actions, refused):
    observation = afterwards(removal(1, unerased=True), cp3=cp3)
    stray = strays.remembered(observation.cluster, "cp3")
    intent = pinning.pin_stray(observation.cluster, world.request("remove cp3"), stray, "id", "me")
    plan = make_plan(observation, intent)
    assert [step.action for step in plan.steps] == actions
    assert [
        verdict.guard for verdict in refusals(judge(GUARDS, Case(observation, intent, plan), ()))
    ] == refused


@pytest.mark.parametrize(
    ("subject", "is_it"),
    [
        ("CN=cp3@1700000000", True),
        ("CN=system:node:cp3,O=system:nodes", True),
        ("CN=cp30@1", False),
    ],
)
def test_its_kubelet_is_known_by_its_certificate(subject, is_it):
    certificate = replace(world.certificate("", ()), subject=subject)
    assert strays.is_kubelet_of(certificate, removal(1, unerased=True).departures[0]) == is_it
