"""What guards say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kubectl_etcd.core.errors import Failure


@dataclass(frozen=True)
class Objection:
    """`message` says why, and ends by leading into `fix`, the commands to run next."""

    message: str
    fix: str = ""
    acceptable: bool = False


@dataclass(frozen=True)
class NotChecked:
    reason: str


class Outcome(StrEnum):
    PASSED = "passed"
    REFUSED = "refused"
    ACCEPTED = "accepted"
    NOT_CHECKED = "not-checked"


@dataclass(frozen=True)
class Verdict:
    guard: str
    outcome: Outcome
    objections: tuple[Objection, ...] = ()
    note: str = ""


class Refused(Failure):
    exit_code = 3

    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        self.verdicts = tuple(verdicts)
        super().__init__("\n\n".join(map(explain, refusals(verdicts))))

    @classmethod
    def by(cls, guard: str, message: str, fix: str = "") -> "Refused":
        return cls([Verdict(guard, Outcome.REFUSED, (Objection(message, fix),))])


def refusals(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return [verdict for verdict in verdicts if verdict.outcome is Outcome.REFUSED]


def explain(verdict: Verdict) -> str:
    lines = []
    for objection in verdict.objections:
        lines.append(f"Refused ({verdict.guard}): {objection.message}")
        lines += [f"  {line}" for line in objection.fix.splitlines()]
    if all(objection.acceptable for objection in verdict.objections):
        lines.append(f"To take this risk, add --accept {verdict.guard}")
    return "\n".join(lines)


def verdicts_from(objections: Mapping[str, Objection | None]) -> tuple[Verdict, ...]:
    """For guards that have one thing to say, and cannot be accepted."""
    return tuple(
        Verdict(guard, Outcome.REFUSED, (found,)) if found else Verdict(guard, Outcome.PASSED)
        for guard, found in objections.items()
    )
