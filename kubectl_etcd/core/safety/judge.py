"""From what guards say to verdicts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.quorum_guard import quorum
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection, Outcome, Verdict

T = TypeVar("T")
# Checks by their guard's ID, which is part of the interface. docs/safety.md lists them.
Guards = Mapping[str, Sequence[Callable[[T], Remarks]]]


def judge(guards: Guards[T], case: T, accepted: Collection[str]) -> tuple[Verdict, ...]:
    """No table can leave `quorum` out. A restore has no `Case`, since it is the cure for that."""
    remarks = {id_: [r for check in checks for r in check(case)] for id_, checks in guards.items()}
    if isinstance(case, Case):
        leading = {"split-brain": remarks["split-brain"]} if "split-brain" in remarks else {}
        of_quorum = {"quorum": [*quorum(case), *remarks.pop("quorum", ())]}
        remarks = leading | of_quorum | remarks
    return tuple(_verdict(id_, said, id_ in accepted) for id_, said in remarks.items())


def _verdict(guard: str, remarks: list[Objection | NotChecked], is_accepted: bool) -> Verdict:
    objections = tuple(dict.fromkeys(r for r in remarks if isinstance(r, Objection)))
    standing_ones = tuple(o for o in objections if not (is_accepted and o.acceptable))
    if standing_ones:
        return Verdict(guard, Outcome.REFUSED, standing_ones)
    if objections:
        return Verdict(guard, Outcome.ACCEPTED, objections)
    gaps = [remark.reason for remark in remarks if isinstance(remark, NotChecked)]
    return (
        Verdict(guard, Outcome.NOT_CHECKED, note=gaps[0])
        if gaps
        else Verdict(guard, Outcome.PASSED)
    )
