"""A sample of what `make simulate` runs."""

import pytest

from tests.simulation.scenarios import SCENARIOS
from tests.simulation.trial import Run, Trial, at_every_call, failures, seeded

pytestmark = pytest.mark.usefixtures("simulation")
# It shares no factor with the number of faults, so each kind has its turn.
STRIDE = 41
SEEDS, SEEDS_EACH = 800, 50


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_a_fault_at_a_call_loses_nothing_and_the_next_run_finishes(scenario):
    sample = at_every_call(scenario)[SCENARIOS.index(scenario) % STRIDE :: STRIDE]
    assert failures([Trial(scenario), *sample]) == []


@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_EACH))
def test_two_faults_of_any_kind(first):
    assert failures(map(seeded, range(first, first + SEEDS_EACH))) == []


def test_a_seed_replays_its_trial_call_for_call():
    first = Run(seeded(7))
    first.violations()
    again = Run(Trial.of(first.trial.seed))
    again.violations()
    assert (again.trial, again.log) == (first.trial, first.log)
    assert again.outside.calls == first.outside.calls != []
