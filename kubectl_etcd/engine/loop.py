"""observe, plan, judge, ask, lock; then observe, plan, judge and one step, until none is left."""

import contextlib
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from kubectl_etcd.core.errors import Failure, Interrupted
from kubectl_etcd.core.model.plan import Key, Step
from kubectl_etcd.core.model.steps import MoveLeader
from kubectl_etcd.core.safety.judge import judge
from kubectl_etcd.core.safety.verdicts import Refused, refusals
from kubectl_etcd.core.words import command
from kubectl_etcd.engine.change import CHANGED, Change
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.engine.failure import stopped
from kubectl_etcd.engine.history import History
from kubectl_etcd.engine.lock import Held, LockLost
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Proposal, Reporter
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.host import Unreachable
from kubectl_etcd.kube.api import ApiDown

DRY_RUN = "This was a dry run: nothing was changed."
MOST_TRIES = 8
T = TypeVar("T")


@dataclass(frozen=True)
class Engine:
    options: Options
    reporter: Reporter
    history: History
    # For the prompt.
    cluster_name: str = "this cluster"

    def run(self, change: Change[T]) -> str:
        """Returns the closing sentence."""
        proposal = propose(change, self.options.accepted)
        is_idle = not proposal.plan.steps and not refusals(proposal.verdicts)
        if is_idle and (sentence := change.nothing_to_do()):
            return sentence
        self.reporter.propose(change.foresee(proposal, self.reporter))
        if refusals(proposal.verdicts):
            raise Refused(proposal.verdicts)
        if self.options.dry_run:
            return DRY_RUN
        if not self.reporter.confirm(f"{change.question()} {self.cluster_name}?"):
            raise Failure("Cancelled: nothing was changed.")
        with change.lock(self.reporter) as lock:
            self.history.begin(*change.for_history())
            return _Loop(change, proposal, lock, self.options, self.reporter).run()


def propose(change: Change[T], accepted: Collection[str]) -> Proposal:
    plan, case = change.plan()
    verdicts = judge(change.guards, case, accepted)
    return Proposal(plan, verdicts, tuple(change.cautions(case)), tuple(change.settings()))


class _Loop(Generic[T]):
    def __init__(
        self, change: Change[T], agreed: Proposal, lock: Held, options: Options, reporter: Reporter
    ) -> None:
        self._change, self._agreed, self._lock = change, agreed, lock
        self._options, self._reporter = options, reporter
        self._control = Control(reporter, lock, options.timeout, self._judge_again)
        self._shown = list(agreed.plan.steps)
        self._ahead = agreed.plan.steps
        self._finished: list[Step] = []
        self._tries = Counter[Key]()
        self._has_begun = False

    def run(self) -> str:
        change = self._change
        # The prompt is not under the lock, so another run may have come and gone during it.
        proposal = self._approved(change.first_settle_seconds)
        if not proposal.plan.follows(self._agreed.plan):
            raise Refused.by("locked", CHANGED)
        change.start(self._control)
        try:
            while True:
                # The answer to a prompt may take hours, so its verdicts no longer count.
                if not self._shows_and_asks(proposal):
                    if not self._ahead:
                        return change.conclude(self._control, self._finished)
                    self._perform(self._ahead[0])
                proposal = self._approved(change.settle_seconds)
        except (Exception, Interrupted) as error:
            # A refusal's exit code promises that nothing was changed.
            is_touched = self._finished or self._has_begun or self._is_recorded
            if isinstance(error, Refused) and not is_touched:
                raise
            raise stopped(
                error, tuple(self._finished), self._ahead, self._how_to_go_on()
            ) from error

    def _approved(self, settle_seconds: float) -> Proposal:
        """Raises unless every guard passes, now or very soon.

        A plan that strays from the agreed one is returned only once the cause has lasted.
        """
        deadline = time.monotonic() + settle_seconds
        while True:
            is_last_look = time.monotonic() >= deadline
            try:
                proposal = self._judged()
                if is_last_look or proposal.plan.follows(self._agreed.plan):
                    return proposal
                cause = "the plan would change"
            except Failure as error:
                if is_last_look or isinstance(error, LockLost):
                    raise
                refused = refusals(error.verdicts) if isinstance(error, Refused) else ()
                cause = ", ".join(verdict.guard for verdict in refused) or "no answer"
            self._reporter.note(f"waiting for the cluster to settle ({cause})")
            time.sleep(1)

    def _judged(self) -> Proposal:
        self._change.observe()
        proposal = propose(self._change, self._options.accepted)
        if not refusals(proposal.verdicts):
            self._lock.check()
            return proposal
        # A lost lock explains a refusal, and a refusal explains why etcd does not answer.
        with contextlib.suppress(EtcdError):
            self._lock.check()
        raise Refused(proposal.verdicts)

    def _judge_again(self) -> Step:
        first = self._approved(self._change.settle_seconds).plan.steps[:1]
        if not first or not self._ahead[0].covers(first[0]):
            raise TryAgain("something else has to come first now.")
        return first[0]

    def _shows_and_asks(self, proposal: Proposal) -> bool:
        """Shows a plan that differs. True if it had to ask, for a step that nobody has seen."""
        plan, agreed = proposal.plan, self._agreed
        new = plan.beyond(self._shown)
        self._ahead, self._agreed = plan.steps, proposal
        if new or not plan.follows(agreed.plan):
            rest = "".join(f"\n  {step.text}" for step in plan.steps) or " nothing."
            self._reporter.warn(
                f"the cluster has changed, and so has the plan. What is left:{rest}"
            )
            for caution in (c for c in proposal.cautions if c not in agreed.cautions):
                self._reporter.warn(caution)
        # An election can call for a handover at any time, and that only spares the clients.
        is_more = any(not isinstance(step, MoveLeader) for step in new)
        if is_more and not self._reporter.confirm("Go on with this plan?"):
            raise Failure("Cancelled.")
        self._shown += new
        return is_more

    def _perform(self, step: Step) -> None:
        change = self._change
        self._tries[step.key] += 1
        if self._tries[step.key] >= MOST_TRIES:
            raise Failure(f"This step does not take effect: {step.text}.")
        number, total = len(self._finished) + 1, len(self._finished) + len(self._ahead)
        self._lock.announce(f"[{number}/{total}] {step.text}")
        self._reporter.begin(step, number, total)
        self._lock.check()
        if not step.is_harmless:
            self._has_begun = True
            if change.record and not change.record.is_stored:
                change.record.write(self._lock, change.record.intent)
        try:
            change.perform(step, self._control)
        except (TryAgain, Unreachable, ApiDown, EtcdError) as why:
            if not step.is_repeatable and not isinstance(why, TryAgain):
                raise
            # The next look tells a blip from a death.
            self._reporter.note(f"looking again: {why}")
            time.sleep(1)
            return
        if not step.is_observable:
            change.done.add(step.key)
        self._finished.append(step)
        self._ahead = self._ahead[1:]
        self._reporter.end(step)

    @property
    def _is_recorded(self) -> bool:
        return bool(self._change.record and self._change.record.is_stored)

    def _how_to_go_on(self) -> str:
        change, flags = self._change, self._options.flags
        again = command(*change.words, *flags)
        if self._is_recorded:
            return f"To continue:\n  {again}\nTo drop the operation:\n  {command('abort', *flags)}"
        if change.record:
            return f"The cluster is as it was. To try again:\n  {again}"
        return f"{change.state()}To continue:\n  {again}"
