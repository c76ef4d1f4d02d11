"""A plan and its verdicts as text, and as a document."""

import sys
from typing import Any

from kubectl_etcd.cli.terminal import folded, table, wrapped
from kubectl_etcd.core.model.plan import Step
from kubectl_etcd.core.safety.verdicts import Outcome, Verdict
from kubectl_etcd.core.settings.words import Listed
from kubectl_etcd.engine.reporter import Proposal


def steps_as_text(proposal: Proposal, width: int = sys.maxsize) -> str:
    rows = [
        (f"{number:3}", step.text, str(step.after.quorum.voters), _margin(step))
        for number, step in enumerate(proposal.plan.steps, 1)
    ]
    return table(folded([("", "", "VOTERS", "CAN LOSE"), *rows], 1, width, gap=2), gap=2)


def _margin(step: Step) -> str:
    return str(step.after.quorum.fault_tolerance) if step.after.quorum.holds else "no quorum"


def verdicts_as_text(proposal: Proposal, width: int) -> str:
    rows = [(v.guard, v.outcome.replace("-", " "), v.note) for v in proposal.verdicts]
    return table(folded([("GUARD", "VERDICT", ""), *rows], 2, width))


def settings_as_text(proposal: Proposal, width: int = sys.maxsize) -> list[str]:
    lists: dict[str, list[str]] = {}
    for line in proposal.settings:
        title = f"{'Not carried' if line.reason else 'Carried'} over to {line.node}:"
        text = f"{line.setting}: {line.reason}" if line.reason else line.setting
        lists.setdefault(title, []).append(wrapped(text, width - 4).replace("\n", "\n    "))
    return ["\n  ".join((title, *lines)) for title, lines in lists.items()]


def setting_as_document(line: Listed) -> dict[str, Any]:
    return {
        "node": line.node,
        "setting": line.setting,
        "carried": line.reason is None,
        "reason": line.reason,
    }


def risks(proposal: Proposal) -> list[str]:
    accepted = [
        f"Accepted ({verdict.guard}): {objection.message.splitlines()[0]}"
        for verdict in proposal.verdicts
        if verdict.outcome is Outcome.ACCEPTED
        for objection in verdict.objections
    ]
    return accepted + [f"Warning: {caution}" for caution in proposal.cautions]


def step_as_document(step: Step) -> dict[str, Any]:
    return {
        "action": step.action.value,
        "description": step.text,
        "voters": step.after.quorum.voters,
        "faultTolerance": step.after.quorum.fault_tolerance,
    }


def verdict_as_document(verdict: Verdict) -> dict[str, Any]:
    objections = verdict.objections
    return {
        "id": verdict.guard,
        "verdict": verdict.outcome.value,
        "message": "\n".join(o.message for o in objections) or verdict.note or None,
        "fix": "\n".join(o.fix for o in objections if o.fix) or None,
        "acceptable": all(o.acceptable for o in objections) if objections else None,
    }
