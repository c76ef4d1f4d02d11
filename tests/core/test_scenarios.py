"""Each file in scenarios/ describes a cluster, and then holds commands with their real output.

`pytest tests/core/test_scenarios.py --update` rewrites the output. Read the difference.
"""

import re
from pathlib import Path

import pytest
import yaml

from kubectl_etcd.cli import alarm_view, check_view, plan_view, status_view, terminal
from kubectl_etcd.core import alarms, defrag, pinning, targets
from kubectl_etcd.core.abort import plan_abort
from kubectl_etcd.core.addresses import host_of
from kubectl_etcd.core.audit import audit_findings
from kubectl_etcd.core.cautions import cautions
from kubectl_etcd.core.endpoint import Move, cautions_about, plan_move
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.guards import GUARD_IDS, judge_by
from kubectl_etcd.core.guards.case import Case
from kubectl_etcd.core.guards.moving import MOVE_GUARDS, MoveCase
from kubectl_etcd.core.guards.rescuing import RESCUE_GUARDS
from kubectl_etcd.core.guards.upkeep import (
    CURE_GUARDS,
    DEFRAG_GUARDS,
    DISARM_GUARDS,
    AlarmCase,
    DefragCase,
    silent_members,
)
from kubectl_etcd.core.intent import Request
from kubectl_etcd.core.nodes import ENDPOINT, ApiReference
from kubectl_etcd.core.plan import SNAPSHOT_KEY, Plan
from kubectl_etcd.core.planner import plan_handover
from kubectl_etcd.core.rescue import plan as rescue
from kubectl_etcd.core.topology import topology
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.operations.reporter import Proposal
from tests.core import ruins, world

SCENARIOS = sorted(Path(__file__).with_name("scenarios").glob("*.txt"))
WIDTH = 100


def case_for(survey, line):
    verb, *rest = line.split()
    if verb == "move-leader":
        heir = targets.heir(survey.cluster, next(iter(rest), None))
        return Case(survey, no_intent(survey), plan_handover(survey, heir))
    intent = pinning.recorded(survey.cluster, world.request(line)) or world.intent_for(survey, line)
    done = [SNAPSHOT_KEY] if "--no-snapshot" in rest else []
    plan = topology(is_external=intent.is_external).plan
    return Case(survey, intent, plan(survey, intent, done, has_hook="--hook" in rest))


def no_intent(survey):
    return pinning.pin(survey, Request((), ()), "", "")


def weighed(description, line):
    """The guards, what they are shown, the plan and the cautions."""
    verb, *rest = line.split()
    if verb in ("recover", "snapshot"):
        found = ruins.rescue(description, line)
        return RESCUE_GUARDS, found, rescue.plan_rescue(found), rescue.cautions_about(found)
    survey = world.survey(description)
    cluster, audit = survey.cluster, world.audit(survey, description.get("audit", {}))
    if verb == "set-endpoint":
        move = Move(survey, ApiReference(ENDPOINT, rest[0], (host_of(rest[0]),)))
        case = MoveCase(survey, no_intent(survey), plan_move(move), move)
        return MOVE_GUARDS, case, case.plan, cautions_about(move)
    if verb == "defrag":
        work = defrag.Defrag(survey, "--compact" in rest, (), audit.behind_endpoint or frozenset())
        case = DefragCase(
            survey, no_intent(survey), defrag.plan_defrag(work), silent_members(cluster)
        )
        return DEFRAG_GUARDS, case, case.plan, defrag.cautions_about(work)
    if verb == "alarm":
        plan = Plan((alarms.disarming(cluster, cluster.etcd.alarms),))
        return DISARM_GUARDS, AlarmCase(survey, no_intent(survey), plan, audit.digests), plan, ()
    if verb in ("replace", "remove") and (
        target := alarms.patient_of(cluster, world.request(line))
    ):
        member = alarms.member_named(cluster, target)
        keeper = next(other for other in cluster.etcd.voters if other != member)
        plan = alarms.plan_cure(cluster, member, keeper, snapshot=True)
        return (
            CURE_GUARDS,
            AlarmCase(survey, no_intent(survey), plan, audit.digests, member),
            plan,
            (),
        )
    case = case_for(survey, line)
    return topology(is_external=cluster.is_external).guards, case, case.plan, cautions(case)


def report(description, line):
    survey = world.survey(description)
    if line == "check":
        found = audit_findings(world.audit(survey, description.get("audit", {})))
        return check_view.as_text(survey.cluster, (), found, WIDTH)
    if line == "alarm list":
        return alarm_view.as_text(survey.cluster, WIDTH)
    if line == "abort":
        plan = plan_abort(survey, survey.cluster.unfinished[0])
        return plan_view.steps_as_text(Proposal(plan, (), ()))
    return status_view.as_text(survey.cluster, {}, wide="wide" in line, width=WIDTH)


def output_of(description, line):
    if line.startswith(("check", "status", "abort", "alarm list")):
        return report(description, line)
    try:
        guards, case, plan, warnings = weighed(description, line)
        verdicts = judge_by(guards, case, re.findall(r"--accept (\S+)", line))
        if refusals(verdicts):
            raise Refused(verdicts)
    except Failure as failure:
        return terminal.wrapped(f"{failure}\nexit {failure.exit_code}", WIDTH)
    proposal = Proposal(plan, verdicts, tuple(warnings))
    parts = [plan.reason, plan_view.steps_as_text(proposal), *plan_view.risks(proposal)]
    if isinstance(case, rescue.Rescue):
        parts.append(f"(revision {case.ticket.revision}){rescue.regrowth(case)}")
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


@pytest.mark.parametrize("guard", GUARD_IDS)
def test_every_guard_refuses_in_some_scenario(guard):
    assert any(f"Refused ({guard})" in path.read_text() for path in SCENARIOS)
