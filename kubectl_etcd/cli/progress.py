"""The plan, the prompt and the progress of a change, for a person and for a script."""

import sys
import textwrap
import time
from typing import Any

from kubectl_etcd.cli import plan_view, terminal
from kubectl_etcd.cli.status_view import API_VERSION
from kubectl_etcd.cli.terminal import say
from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.safety.verdicts import Refused, refusals
from kubectl_etcd.core.words import size
from kubectl_etcd.engine.reporter import Proposal

OUTCOMES = {1: "failed", 2: "bad-input", 3: "refused", 4: "unconfirmed"}
# Between lines of progress, where no bar can be drawn.
LINE_SECONDS = 5
INDENT = " " * 6


class Progress:
    def __init__(self, *, dry_run: bool, yes: bool, form: str | None) -> None:
        self._dry_run, self._yes, self._form = dry_run, yes, form
        self._proposal = Proposal(Plan(()), (), ())
        self._finished: list[Step] = []
        self._warnings: list[str] = []
        self._current: Step | None = None
        self._began = 0.0
        self._last_note = ""
        self._next_measure = 0.0

    def propose(self, proposal: Proposal) -> None:
        self._proposal = proposal
        self._warnings += proposal.cautions
        if (self._dry_run and self._form) or (refusals(proposal.verdicts) and not self._dry_run):
            return
        # The plan is a dry run's result, and otherwise only the way to one.
        show, stream = (terminal.out, sys.stdout) if self._dry_run else (terminal.err, sys.stderr)
        width = terminal.width_of(stream)
        if proposal.plan.reason:
            show(terminal.wrapped(proposal.plan.reason, width))
        if proposal.plan.steps and (self._dry_run or not proposal.plan.is_only_a_snapshot):
            show(plan_view.steps_as_text(proposal, width))
        for settings in plan_view.settings_as_text(proposal, width):
            show(settings)
        for risk in plan_view.risks(proposal):
            show(terminal.wrapped(risk, width))
        if self._dry_run:
            show(f"\n{plan_view.verdicts_as_text(proposal, width)}\n")

    def confirm(self, question: str) -> bool:
        if self._yes:
            return True
        if not sys.stdin or not sys.stdin.isatty():
            raise BadInput("There is no terminal to ask on. Add --yes to go ahead without asking.")
        asked = terminal.wrapped(f"{question} [y/N]", terminal.width_of(sys.stderr) - 4)
        print(terminal.printable(f"{asked} "), end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def begin(self, step: Step, number: int, total: int) -> None:
        if not self._current or self._current.key != step.key:
            self._current, self._began, self._last_note = step, time.monotonic(), ""
            say(f"[{number}/{total}] {step.text}")

    def end(self, step: Step) -> None:
        self.note(f"done in {time.monotonic() - self._began:.1f} s")
        self._finished.append(step)
        self._current = None

    def note(self, text: str) -> None:
        if text != self._last_note:
            self._last_note = text
            folded = terminal.wrapped(text, terminal.width_of(sys.stderr) - len(INDENT))
            terminal.err(textwrap.indent(folded, INDENT if self._began else ""))

    def measure(self, done: int, whole: int) -> None:
        now = time.monotonic()
        if now < self._next_measure:
            return
        share, amount = min(1, done / max(1, whole)), f"{size(done)} of {size(whole)}"
        if terminal.can_draw(sys.stderr):
            terminal.overwrite(f"      [{'#' * round(30 * share):30}] {share:4.0%}  {amount}")
        elif now > self._began + LINE_SECONDS:
            self.note(amount)
        self._next_measure = now + (0.1 if terminal.can_draw(sys.stderr) else LINE_SECONDS)

    def warn(self, text: str) -> None:
        self._warnings.append(text)
        say(f"Warning: {text}")

    def instruct(self, lead: str, commands: str) -> None:
        say(f"\n{lead}")
        # On standard output, so that a script can pick it up, unless that is for a document.
        (terminal.err if self._form else terminal.out)(textwrap.indent(commands, "  "))
        terminal.err()

    def conclude(self, sentence: str) -> None:
        if self._form:
            self._print_document("planned" if self._dry_run else "done", sentence)
        else:
            terminal.out(terminal.wrapped(sentence, terminal.width_of(sys.stdout)))

    def fail(self, failure: Failure) -> None:
        if self._form:
            self._print_document(OUTCOMES[failure.exit_code], str(failure), failure)

    def _print_document(self, outcome: str, message: str, failure: Failure | None = None) -> None:
        verdicts = failure.verdicts if isinstance(failure, Refused) else self._proposal.verdicts
        data: dict[str, Any] = {
            "apiVersion": API_VERSION,
            "kind": "Plan" if self._dry_run else "Result",
            "outcome": outcome,
            "message": message,
            "steps": [plan_view.step_as_document(step) for step in self._proposal.plan.steps],
            "completed": [plan_view.step_as_document(step) for step in self._finished],
            "guards": [plan_view.verdict_as_document(verdict) for verdict in verdicts],
            "settings": [plan_view.setting_as_document(line) for line in self._proposal.settings],
            "warnings": self._warnings,
        }
        terminal.out(terminal.document(data, self._form or "json"))
