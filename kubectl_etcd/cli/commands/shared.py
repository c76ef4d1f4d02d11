"""What several commands have in common."""

from collections.abc import Callable
from dataclasses import replace as with_changes
from typing import Annotated

from typer import Option

from kubectl_etcd.cli import flags, terminal
from kubectl_etcd.cli.endings import as_failure
from kubectl_etcd.cli.flags import ChangeFlags, Document, with_flags
from kubectl_etcd.cli.progress import Progress
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.errors import Interrupted
from kubectl_etcd.engine.options import Options

joins_nodes = with_flags(how=flags.change, access=flags.access)
_OF_A_JOIN = ("ignore_preflight_errors", "without_setting")
changes_nodes = with_flags(_OF_A_JOIN, how=flags.change, access=flags.access)
changes = with_flags((*_OF_A_JOIN, "hook", "no_snapshot"), how=flags.change, access=flags.access)
ForScripts = Annotated[
    Document | None, Option("--output", "-o", metavar="json|yaml", help="For scripts.")
]
NoHeaders = Annotated[bool, Option("--no-headers", help="Only the rows of the table.")]


def report(access: Access, how: ChangeFlags, operation: Callable[[Options, Progress], str]) -> None:
    progress = Progress(dry_run=how.options.dry_run, yes=how.yes, form=how.form)
    in_use = tuple(word for pair in terminal.output.flags for word in pair)
    try:
        progress.conclude(operation(with_changes(how.options, flags=in_use), progress))
    except (Exception, Interrupted) as error:
        if not terminal.output.has_document:
            progress.fail(as_failure(error, is_change=True))
        raise
