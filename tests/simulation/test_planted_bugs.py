"""The checker can fail: each bug is planted in the real code, and has to be found."""

import contextlib

import pytest

from kubectl_etcd.commands.membership import corrupt
from kubectl_etcd.commands.membership.guards.corrupt import CURE_GUARDS
from kubectl_etcd.commands.membership.plan import common, external
from kubectl_etcd.core.safety import judge
from kubectl_etcd.engine import lock, records
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.node import static_pods
from kubectl_etcd.observe import store
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.steps.members import Members
from tests.simulation.outside import Fault
from tests.simulation.scenarios import SCENARIOS
from tests.simulation.trial import Run, Trial, calls_of


def nothing(*_, **__):
    return ()


def no_guard_on_quorum(patch):
    patch.setattr(judge, "quorum", nothing)


def voters_are_not_asked_again_before_a_removal(patch):
    patch.setattr(Members, "confirm_as_judged", nothing)


def the_newest_claim_holds_the_lock(patch):
    patch.setattr(store, "min", max, raising=False)
    patch.setattr(ClusterObserver, "lock_holder", None)
    patch.setattr(lock, "outlast_dead_holder", nothing)


def only_a_finished_operation_is_recorded(patch):
    write = records.write
    patch.setattr(records, "write", lambda etcd, it: it.finished_at and write(etcd, it))


def no_safety_net_is_armed(patch):
    patch.setattr(static_pods, "arm_restart", nothing)


def api_servers_keep_their_old_list(patch):
    patch.setattr(external._Planner, "repoint", nothing)


def a_node_is_erased_before_its_join_is_tried(patch):
    patch.setattr(common, "unchecked", nothing)


def a_corrupt_member_is_removed_before_the_rest_is_judged(patch):
    patch.setattr(corrupt.LeaveCorrupt, "foresee", lambda self, proposal, reporter: proposal)


def removing_any_dead_member_disarms_corrupt(patch):
    patch.setitem(CURE_GUARDS, "alarm", ())


def the_safety_net_fires_during_a_slow_stop(patch):
    patch.setattr(safety_net, "held_off", lambda host: contextlib.nullcontext())


# Where to look, which `make simulate` covers too, and what the checker says.
BUGS = {
    no_guard_on_quorum: ("stacked 3: remove cp1 (dead)", None, "cost quorum"),
    voters_are_not_asked_again_before_a_removal: (
        "external 3: remove 10.0.1.1",
        Fault.POWER_CUT,
        "cost quorum",
    ),
    the_newest_claim_holds_the_lock: (
        "stacked 3: move-leader cp3",
        Fault.RIVAL,
        "without the lock",
    ),
    only_a_finished_operation_is_recorded: (
        "stacked 3: replace cp3 --with cp9 (dead)",
        Fault.DIES_AFTER,
        "with no fault, it ends",
    ),
    no_safety_net_is_armed: ("stacked 3: defrag --compact", Fault.DIES_AFTER, "out of service"),
    api_servers_keep_their_old_list: (
        "external 1: replace 10.0.1.1 --with e9",
        None,
        "cost the last API server",
    ),
    a_node_is_erased_before_its_join_is_tried: (
        "stacked 3: replace cp3 --in-place (unfit)",
        None,
        "cp3 fails the checks",
    ),
    a_corrupt_member_is_removed_before_the_rest_is_judged: (
        "stacked 3: replace cp3 --with cp9 (CORRUPT, new host off)",
        None,
        "with no fault, it ends",
    ),
    removing_any_dead_member_disarms_corrupt: (
        "stacked 5: remove cp5 (dead, first corrupt)",
        None,
        "`alarm` does not refuse it",
    ),
    the_safety_net_fires_during_a_slow_stop: (
        "stacked 3: remove cp1 (slow to stop)",
        None,
        "does not take effect",
    ),
}


@pytest.mark.parametrize("plant", BUGS, ids=lambda plant: plant.__name__)
def test_it_is_found(simulation, plant):
    name, fault, complaint = BUGS[plant]
    (scenario,) = (scenario for scenario in SCENARIOS if str(scenario) == name)
    calls = reversed(range(calls_of(scenario)))
    trials = (
        [Trial(scenario, ((call, fault),), 2) for call in calls] if fault else [Trial(scenario)]
    )
    with pytest.MonkeyPatch.context() as patch:
        plant(patch)
        found = next(trial for trial in trials if complaint in " ".join(Run(trial).violations()))
    assert Run(found).violations() == []
