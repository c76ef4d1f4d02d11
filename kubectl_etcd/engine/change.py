"""What a command brings to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

from kubectl_etcd.core.model.plan import Key, Plan, Step
from kubectl_etcd.core.safety.judge import Guards
from kubectl_etcd.core.settings.words import Listed
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.records import Record
from kubectl_etcd.engine.reporter import Proposal, Reporter

T = TypeVar("T")
CHANGED = "the cluster changed after the plan was made. Run this again."


class Change(ABC, Generic[T]):
    """`T` is what its guards are shown. It has been observed once before the engine gets it."""

    guards: Guards[T]
    # How long a refusal, or a plan that differs, may last before it counts: as the lock is
    # taken, and after a step, which may leave the cluster unsettled for a moment.
    first_settle_seconds: float = 3
    settle_seconds: float = 20
    # The engine stores it before the first step that changes anything.
    record: Record | None = None

    def __init__(self, *words: str) -> None:
        # After `kubectl etcd`, they continue it.
        self.words = words
        self.done: set[Key] = set()

    @abstractmethod
    def observe(self) -> None: ...

    @abstractmethod
    def plan(self) -> tuple[Plan, T]:
        """The steps that remain by the last observation, and what the guards are shown."""

    def cautions(self, case: T) -> Iterable[str]:
        return ()

    def settings(self) -> Iterable[Listed]:
        return ()

    def nothing_to_do(self) -> str | None:
        """What to say of a first plan that has no steps. With None, it runs all the same."""
        return None

    def foresee(self, proposal: Proposal, reporter: Reporter) -> Proposal:
        """For checks that are made once, before the operator is asked. It may raise."""
        return proposal

    @abstractmethod
    def question(self) -> str:
        """It lacks only the cluster: "Remove cp1 from"."""

    @abstractmethod
    def lock(self, reporter: Reporter) -> AbstractContextManager[Held]: ...

    def for_history(self) -> tuple[Sequence[str], Sequence[str]]:
        """The words that the cluster's Events name it by, and the Nodes that get one."""
        return self.words, ()

    def start(self, control: Control) -> None:
        """Under the lock, when the plan has been judged again. It may still refuse."""

    @abstractmethod
    def perform(self, step: Step, control: Control) -> None: ...

    @abstractmethod
    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        """When an observation has shown that no step is left. Returns the closing sentence."""

    def state(self) -> str:
        """How things stand after a failure, if its steps do not tell."""
        return ""
