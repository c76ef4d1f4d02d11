"""Each file in scenarios/ describes a cluster, and then holds commands with their real output.

`pytest tests/core/test_scenarios.py --update` rewrites the output. Read the difference.
"""

import re
from pathlib import Path

import pytest
import yaml

from kubectl_etcd.cli import plan_view, status_view, terminal
from kubectl_etcd.core import pinning, targets
from kubectl_etcd.core.abort import plan_abort
from kubectl_etcd.core.cautions import cautions
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.guards import GUARDS, judge
from kubectl_etcd.core.guards.case import Case
from kubectl_etcd.core.intent import Request
from kubectl_etcd.core.plan import SNAPSHOT_KEY, make_plan, plan_handover
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.operations.reporter import Proposal
from tests.core import world

SCENARIOS = sorted(Path(__file__).with_name("scenarios").glob("*.txt"))
WIDTH = 100


def case_for(survey, line):
    verb, *rest = line.split()
    if verb == "move-leader":
        heir = targets.heir(survey.cluster, next(iter(rest), None))
        intent = pinning.pin(survey, Request((), ()), "", "")
        return Case(survey, intent, plan_handover(survey, heir))
    intent = pinning.recorded(survey.cluster, world.request(line)) or world.intent_for(survey, line)
    done = [SNAPSHOT_KEY] if "--no-snapshot" in rest else []
    return Case(survey, intent, make_plan(survey, intent, done))


def output_of(survey, line):
    if line.startswith("status"):
        return status_view.as_text(survey.cluster, {}, wide="wide" in line, width=WIDTH)
    if line == "abort":
        plan = plan_abort(survey, survey.cluster.unfinished[0])
        return plan_view.steps_as_text(Proposal(plan, (), ()))
    try:
        case = case_for(survey, line)
        verdicts = judge(case, re.findall(r"--accept (\S+)", line))
        if refusals(verdicts):
            raise Refused(verdicts)
    except Failure as failure:
        return terminal.wrapped(f"{failure}\nexit {failure.exit_code}", WIDTH)
    proposal = Proposal(case.plan, verdicts, tuple(cautions(case)))
    parts = [case.plan.reason, plan_view.steps_as_text(proposal), *plan_view.risks(proposal)]
    return terminal.wrapped("\n".join(filter(None, parts)), WIDTH)


def replay(section):
    description, *blocks = re.split(r"(?m)^\$ ", section)
    survey = world.survey(yaml.safe_load(description))
    lines = [block.partition("\n")[0] for block in blocks]
    assert lines, "a scenario needs a command"
    outputs = "".join(f"$ {line}\n{output_of(survey, line)}\n\n" for line in lines)
    return f"{description.strip()}\n\n{outputs}"


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_output_is_as_recorded(path, request):
    expected = path.read_text()
    actual = "====\n".join(map(replay, expected.split("====\n"))).rstrip() + "\n"
    if request.config.getoption("--update"):
        path.write_text(actual)
    else:
        assert actual == expected


@pytest.mark.parametrize("guard", GUARDS)
def test_every_guard_refuses_in_some_scenario(guard):
    assert any(f"Refused ({guard})" in path.read_text() for path in SCENARIOS)
