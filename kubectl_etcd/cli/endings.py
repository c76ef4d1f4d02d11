"""How a command that ends badly says so: in one message, and for a script in one document."""

import sys
import traceback
from typing import Any

from kubectl_etcd.cli import terminal, variables
from kubectl_etcd.cli.command_line import CommandLine
from kubectl_etcd.core.errors import BadInput, Failure, Interrupted


def _is_usage_error(error: BaseException) -> bool:
    # Typer is loaded late, and if that failed, this is no error of its own.
    return "typer" in sys.modules and isinstance(error, sys.modules["typer"].TyperException)


def as_failure(error: Any, *, is_change: bool) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, Interrupted):
        return Failure("Interrupted.")
    if _is_usage_error(error):
        return BadInput(error.format_message())
    what = traceback.format_exception_only(error)[-1].strip()
    how_to_go_on = " `kubectl etcd status` shows where things stand." * is_change
    return Failure(f"This is a fault in kubectl etcd: {what}.{how_to_go_on}")


def report(error: Any, line: CommandLine | None) -> int:
    """Returns the exit code."""
    failure = as_failure(error, is_change=bool(line and line.is_change))
    text = str(failure)
    if isinstance(error, Interrupted):
        terminal.say(f"\n{text}")
    elif _is_usage_error(error):
        error.show()
    elif failure is not error:
        terminal.err("".join(traceback.format_exception(error)).rstrip())
        terminal.say(text)
    elif isinstance(error, BadInput):
        terminal.say(f"error: {text}{variables.origins(text, terminal.output.flags)}")
    else:
        terminal.say(text if text.startswith("Refused") else f"error: {text}")
    if line and terminal.output.form and not terminal.output.has_document:
        from kubectl_etcd.cli.progress import Progress

        Progress(dry_run=line.has("--dry-run"), yes=False, form=terminal.output.form).fail(failure)
    return failure.exit_code
