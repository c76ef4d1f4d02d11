"""A plan that is carried out on a model cluster, and planned again after every step."""

from dataclasses import replace
from datetime import timedelta

import pytest

from kubectl_etcd.commands.membership.plan import make_plan, pinning
from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.undoing import is_untouched, reason_to_spare
from tests import world
from tests.commands.model import Model

DEAD = {"health": "unreachable"}


class Calm(Model):
    def __init__(self, nodes, line):
        self.hosts = {"cp1": {}, "cp2": {}, "cp3": {}} | {n: dict(s) for n, s in nodes.items()}
        self.leader, self.spares, self.done = "cp1", {"cp8": {}, "cp9": {}}, set()
        self.intent = world.intent_for(self.observation(), line)

    def observation(self):
        erased = {"host": {"installed": False}}
        nodes = {n: spec | erased if spec.get("blank") else spec for n, spec in self.hosts.items()}
        return world.observation({"nodes": nodes, "leader": self.leader, "spares": self.spares})

    def plan(self, done=()):
        steps, refused = self.verdict(done)
        assert not refused
        return steps

    def join(self, index, new):
        self.hosts[new.name] = {"id": 0xF0 + world.number(new.name), "uid": f"new-{new.name}"}
        self.intent = self.intent.with_arrival(index, replace(new, stage=Stage.JOINED))

    def perform(self, step):
        super().perform(step)
        assert self.observation().cluster.quorum == step.after.quorum


CHANGES = [
    ({}, "replace cp1 --with cp9"),
    ({}, "replace cp3 --with cp9"),
    ({}, "replace cp1 --in-place"),
    ({}, "remove cp1"),
    ({}, "add cp8 cp9"),
    ({"cp3": DEAD}, "replace cp3 --with cp9"),
    ({"cp3": DEAD | {"node": False}}, "replace cp3 --with cp9"),
    ({"cp3": DEAD | {"host": {}}}, "replace cp3 --in-place"),
    ({"cp3": DEAD | {"host": {}, "node": False}}, "remove cp3"),
]


@pytest.mark.parametrize(("nodes", "line"), CHANGES)
def test_after_each_step_the_new_plan_is_the_rest_of_the_old(nodes, line):
    model = Calm(nodes, line)
    first = model.plan()
    for number in range(len(first)):
        rest = model.plan(model.done)
        assert [(s.text, s.after.quorum) for s in rest] == [
            (s.text, s.after.quorum) for s in first[number:]
        ]
        model.perform(rest[0])
    assert model.plan(model.done) == ()


@pytest.mark.parametrize(("nodes", "line"), CHANGES)
def test_a_later_run_repeats_only_what_leaves_no_trace(nodes, line):
    model = Calm(nodes, line)
    while steps := model.plan(model.done):
        model.perform(steps[0])
        ahead = {step.key for step in steps[1:]}
        assert not any(step.is_observable for step in model.plan() if step.key not in ahead)


def test_leadership_that_returns_is_handed_over_again():
    model = Calm({}, "remove cp3")
    done = {step.key for step in model.plan() if not step.is_observable}
    model.leader = "cp3"
    assert [step.action for step in model.plan(done)][:2] == ["move-leader", "remove-member"]


def test_the_old_node_stays_when_its_replacement_has_died():
    model = Calm({}, "replace cp3 --with cp9")
    model.perform(model.plan()[1])
    model.hosts["cp9"] |= DEAD
    assert model.verdict(())[1] == {"unhealthy-member"}


def finished(line, minutes_ago):
    model = Calm({}, line)
    while steps := model.plan(model.done):
        model.perform(steps[0])
    record = replace(model.intent, finished_at=world.NOW - timedelta(minutes=minutes_ago))
    return replace(model.observation().cluster, operations=(record,))


@pytest.mark.parametrize(
    ("first", "minutes_ago", "again", "is_the_same"),
    [
        ("replace cp3 --with cp9", 9000, "replace cp3 --with cp9", True),
        ("replace cp3 --with cp9", 1, "replace a3 --with root@10.0.0.9", True),
        ("replace cp3 --with cp9", 1, "replace cp3 --with cp8", False),
        ("replace cp3 --with cp9", 1, "remove cp3", False),
        ("remove cp3", 1, "remove 10.0.0.3", True),
        ("replace cp3 --in-place", 9, "replace cp3 --in-place", True),
        ("replace cp3 --in-place", 11, "replace cp3 --in-place", False),
        ("replace cp3 --in-place", 1, "replace f3 --in-place", False),
    ],
)
def test_a_repeated_command_is_told_from_a_new_one(first, minutes_ago, again, is_the_same):
    cluster = finished(first, minutes_ago)
    assert bool(pinning.recorded(cluster, world.request(again))) == is_the_same


def test_a_node_that_came_back_under_a_removed_name_is_a_new_target():
    record = finished("remove cp3", 1).operations
    cluster = world.observation({"nodes": {"cp1": {}, "cp2": {}, "cp3": {"id": 0xF3}}}).cluster
    assert (
        pinning.recorded(replace(cluster, operations=record), world.request("remove cp3")) is None
    )


def test_a_plan_that_strays_is_told_from_one_that_goes_on():
    def plan(cp3, done=(), leader="cp1"):
        observation = world.observation(
            {"nodes": {"cp1": {}, "cp2": {}, "cp3": cp3}, "leader": leader}
        )
        return make_plan(observation, Calm({}, "replace cp3 --with cp9").intent, done)

    agreed = plan({})
    assert plan({}, done=[agreed.steps[0].key]).follows(agreed)
    assert plan({}, leader="cp3").follows(agreed)
    assert not plan({"health": "unhealthy"}).follows(agreed)
    assert not plan({"host": "silent"}).follows(agreed)


def test_a_rival_that_falls_silent_is_still_one():
    nodes = {"cp1": {}, "cp2": {}, "cp3": DEAD | {"host": {}}}
    rival = world.observation({"nodes": nodes, "rivals": ["cp3"]})
    intent = world.intent_for(rival, "remove cp3").noting_rivals(rival.cluster.etcd)
    silent = world.observation({"nodes": nodes}).cluster.etcd
    assert intent.noting_rivals(silent).departures[0].was_rival


@pytest.mark.parametrize(
    ("now", "cause"),
    [
        ({"host": {"installed": True, "foreign": True}}, "another cluster's CA"),
        ({"host": {"runs_etcd": True}}, "runs an etcd"),
        ({"worker": True, "host": {"installed": True}}, "Ready Node cp9"),
        ({"learner": True, "label": False, "pods": False, "host": {"installed": True}}, None),
        ({"host": {"installed": True}}, None),
    ],
)
def test_undoing_a_join_spares_a_host_that_has_another_use(now, cause):
    model = Calm({}, "add cp9")
    model.spares["cp9"] = now
    if {"worker", "learner"} & set(now):
        model.hosts["cp9"] = now
    observation, (new,) = model.observation(), model.intent.arrivals
    reason = reason_to_spare(observation, model.intent, new, observation.newcomers["cp9"])
    assert cause in reason if cause else reason is None


@pytest.mark.parametrize("cp3", [DEAD, {"member": False}, DEAD | {"node": False}])
def test_an_operation_is_not_forgotten_once_a_member_or_a_node_has_gone(cp3):
    model = Calm({"cp3": cp3}, "replace cp3 --with cp9")
    assert is_untouched(model.observation().cluster, model.intent)
    while (step := model.plan(model.done)[0]).action != "join":
        model.perform(step)
    assert not is_untouched(model.observation().cluster, model.intent)
