"""Each file in scenarios/ describes a cluster, and then holds commands with their real output.

`pytest tests/core/test_scenarios.py --update` rewrites the output. Read the difference.
"""

import re
from pathlib import Path

import pytest
import yaml

from kubectl_etcd.cli import check_view, plan_view, status_view, terminal
from kubectl_etcd.core import pinning, targets
from kubectl_etcd.core.abort import plan_abort
from kubectl_etcd.core.addresses import host_of
from kubectl_etcd.core.audit import audit_findings
from kubectl_etcd.core.cautions import cautions
from kubectl_etcd.core.endpoint import Move, cautions_about, plan_move
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.guards import GUARDS, judge_by
from kubectl_etcd.core.guards.case import Case
from kubectl_etcd.core.guards.moving import MOVE_GUARDS, MoveCase
from kubectl_etcd.core.intent import Request
from kubectl_etcd.core.nodes import ENDPOINT, ApiReference
from kubectl_etcd.core.plan import SNAPSHOT_KEY
from kubectl_etcd.core.planner import make_plan, plan_handover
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
    if verb == "set-endpoint":
        move = Move(survey, ApiReference(ENDPOINT, rest[0], (host_of(rest[0]),)))
        return MoveCase(survey, pinning.pin(survey, Request((), ()), "", ""), plan_move(move), move)
    intent = pinning.recorded(survey.cluster, world.request(line)) or world.intent_for(survey, line)
    done = [SNAPSHOT_KEY] if "--no-snapshot" in rest else []
    return Case(survey, intent, make_plan(survey, intent, done, has_hook="--hook" in rest))


def output_of(description, line):
    survey = world.survey(description)
    if line == "check":
        found = audit_findings(world.audit(survey, description.get("audit", {})))
        return check_view.as_text(survey.cluster, found, WIDTH)
    if line.startswith("status"):
        return status_view.as_text(survey.cluster, {}, wide="wide" in line, width=WIDTH)
    if line == "abort":
        plan = plan_abort(survey, survey.cluster.unfinished[0])
        return plan_view.steps_as_text(Proposal(plan, (), ()))
    try:
        case = case_for(survey, line)
        is_move = isinstance(case, MoveCase)
        verdicts = judge_by(
            MOVE_GUARDS if is_move else GUARDS, case, re.findall(r"--accept (\S+)", line)
        )
        if refusals(verdicts):
            raise Refused(verdicts)
    except Failure as failure:
        return terminal.wrapped(f"{failure}\nexit {failure.exit_code}", WIDTH)
    proposal = Proposal(
        case.plan, verdicts, tuple(cautions_about(case.move) if is_move else cautions(case))
    )
    parts = [case.plan.reason, plan_view.steps_as_text(proposal), *plan_view.risks(proposal)]
    return terminal.wrapped("\n".join(filter(None, parts)), WIDTH)


def replay(section):
    description, *blocks = re.split(r"(?m)^\$ ", section)
    described = yaml.safe_load(description)
    lines = [block.partition("\n")[0] for block in blocks]
    assert lines, "a scenario needs a command"
    outputs = "".join(f"$ {line}\n{output_of(described, line)}\n\n" for line in lines)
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
