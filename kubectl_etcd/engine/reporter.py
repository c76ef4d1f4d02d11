"""How an operation speaks to the operator."""

from dataclasses import dataclass
from typing import Protocol

from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.safety.verdicts import Verdict
from kubectl_etcd.core.settings.words import Listed


@dataclass(frozen=True)
class Proposal:
    plan: Plan
    verdicts: tuple[Verdict, ...]
    cautions: tuple[str, ...]
    settings: tuple[Listed, ...] = ()


class Reporter(Protocol):
    def propose(self, proposal: Proposal) -> None: ...

    def confirm(self, question: str) -> bool: ...

    def begin(self, step: Step, number: int, total: int) -> None: ...

    def end(self, step: Step) -> None: ...

    def note(self, text: str) -> None:
        """Progress within a step. The same text twice in a row is shown once."""

    def measure(self, done: int, whole: int) -> None:
        """Bytes so far. It may be called as often as is convenient."""

    def warn(self, text: str) -> None: ...

    def instruct(self, lead: str, commands: str) -> None:
        """Commands that the operator has to run."""
