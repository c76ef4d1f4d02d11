"""Each file in scenarios/ describes a cluster, and then holds commands with their real output.

`pytest tests/commands/test_scenarios.py --update` rewrites the output. Read the difference.
"""

import re
from pathlib import Path

import pytest
import yaml

from kubectl_etcd.cli import alarm_view, check_view, plan_view, status_view, terminal
from kubectl_etcd.commands.abort.plan import plan_abort
from kubectl_etcd.commands.alarm.guards import DISARM_GUARDS
from kubectl_etcd.commands.alarm.plan import plan_disarm
from kubectl_etcd.commands.check.findings import audit_findings
from kubectl_etcd.commands.defrag import plan as defrag
from kubectl_etcd.commands.defrag.guards import DEFRAG_GUARDS, DefragCase, silent_members
from kubectl_etcd.commands.guard_ids import GUARD_IDS
from kubectl_etcd.commands.membership.guards import guards_for
from kubectl_etcd.commands.membership.guards.corrupt import CURE_GUARDS
from kubectl_etcd.commands.membership.plan import corrupt as alarms
from kubectl_etcd.commands.membership.plan import make_plan, pinning
from kubectl_etcd.commands.membership.plan.cautions import cautions
from kubectl_etcd.commands.restore import plan as restore
from kubectl_etcd.commands.restore.guards import RESTORE_GUARDS
from kubectl_etcd.commands.set_endpoint.guards import MOVE_GUARDS, MoveCase
from kubectl_etcd.commands.set_endpoint.plan import Move, cautions_about, plan_move
from kubectl_etcd.core import targets
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.members import CORRUPT
from kubectl_etcd.core.model.nodes import ENDPOINT, ApiReference
from kubectl_etcd.core.model.plan import Plan
from kubectl_etcd.core.model.steps import MoveLeader, SaveSnapshot
from kubectl_etcd.core.safety.alarm_guards import AlarmCase
from kubectl_etcd.core.safety.case import Case, intent_to_keep_members
from kubectl_etcd.core.safety.judge import judge
from kubectl_etcd.core.safety.verdicts import Refused, refusals
from kubectl_etcd.engine.reporter import Proposal
from tests import world
from tests.commands import restore_world

SCENARIOS = sorted(Path(__file__).with_name("scenarios").glob("*.txt"))
WIDTH = 100


def case_for(observation, line):
    verb, *rest = line.split()
    if verb == "move-leader":
        next_leader = targets.next_leader(observation.cluster, next(iter(rest), None))
        return Case(
            observation,
            no_intent(observation),
            Plan((MoveLeader.within(observation.cluster, next_leader),)),
        )
    intent = pinning.recorded(observation.cluster, world.request(line)) or world.intent_for(
        observation, line
    )
    done = [SaveSnapshot.key_for()] if "--no-snapshot" in rest else []
    return Case(
        observation, intent, make_plan(observation, intent, done, has_hook="--hook" in rest)
    )


def no_intent(observation):
    return intent_to_keep_members(observation.cluster)


def weighed(description, line):
    """The guards, what they are shown, the plan and the cautions."""
    verb, *rest = line.split()
    if verb in ("recover", "snapshot"):
        found = restore_world.case(description, line)
        return RESTORE_GUARDS, found, restore.plan_restore(found), restore.cautions_about(found)
    observation = world.observation(description)
    cluster, audit = observation.cluster, world.audit(observation, description.get("audit", {}))
    if verb == "set-endpoint":
        move = Move(observation, ApiReference(ENDPOINT, rest[0], (host_of(rest[0]),)))
        case = MoveCase(observation, no_intent(observation), plan_move(move), move)
        return MOVE_GUARDS, case, case.plan, cautions_about(move)
    if verb == "defrag":
        work = defrag.Defrag(
            observation, "--compact" in rest, (), audit.behind_endpoint or frozenset()
        )
        case = DefragCase(
            observation,
            no_intent(observation),
            defrag.plan_defrag(work),
            bool(cluster.etcd.alarms),
            silent_members(cluster),
        )
        return DEFRAG_GUARDS, case, case.plan, defrag.cautions_about(work)
    if verb == "alarm":
        plan = plan_disarm(cluster, cluster.etcd.alarms)
        return (
            DISARM_GUARDS,
            AlarmCase(observation, no_intent(observation), plan, True, audit.digests),
            plan,
            (),
        )
    if verb in ("replace", "remove") and (
        target := alarms.corrupt_target(cluster, world.request(line))
    ):
        member = alarms.member_named(cluster, target)
        keeper = next(other for other in cluster.etcd.voters if other != member)
        plan = alarms.plan_cure(cluster, member, keeper, cluster.etcd.raised(CORRUPT))
        return (
            CURE_GUARDS,
            AlarmCase(observation, no_intent(observation), plan, True, audit.digests, member),
            plan,
            (),
        )
    case = case_for(observation, line)
    return guards_for(case.intent), case, case.plan, cautions(case)


def report(description, line):
    observation = world.observation(description)
    if line == "check":
        found = audit_findings(world.audit(observation, description.get("audit", {})))
        return check_view.as_text(observation.cluster, (), found, WIDTH)
    if line == "alarm list":
        return alarm_view.as_text(observation.cluster, WIDTH)
    if line == "abort":
        plan = plan_abort(observation, observation.cluster.unfinished[0])
        return plan_view.steps_as_text(Proposal(plan, (), ()))
    return status_view.as_text(observation.cluster, {}, wide="wide" in line, width=WIDTH)


def output_of(description, line):
    if line.startswith(("check", "status", "abort", "alarm list")):
        return report(description, line)
    try:
        guards, case, plan, warnings = weighed(description, line)
        verdicts = judge(guards, case, re.findall(r"--accept (\S+)", line))
        if refusals(verdicts):
            raise Refused(verdicts)
    except Failure as failure:
        return terminal.wrapped(f"{failure}\nexit {failure.exit_code}", WIDTH)
    proposal = Proposal(plan, verdicts, tuple(warnings))
    parts = [plan.reason, plan_view.steps_as_text(proposal), *plan_view.risks(proposal)]
    if isinstance(case, restore.RestoreCase):
        parts.append(f"(revision {case.marker.revision}){restore.regrowth(case)}")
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
