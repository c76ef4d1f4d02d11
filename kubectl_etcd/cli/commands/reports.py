"""The commands that only look."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option, Typer

from kubectl_etcd.cli import flags, status_view, terminal
from kubectl_etcd.cli.commands.shared import ForScripts, NoHeaders
from kubectl_etcd.cli.flags import with_flags
from kubectl_etcd.cli.help import Command
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.errors import BadInput, Failure, Interrupted
from kubectl_etcd.core.findings import Finding, Severity, of_failure
from kubectl_etcd.core.safety.verdicts import Refused

app = Typer()


class StatusForm(StrEnum):
    WIDE = "wide"
    JSON = "json"
    YAML = "yaml"


@contextmanager
def _documented(form: str | None, document: Callable[[Finding], dict[str, Any]]) -> Iterator[None]:
    """A script gets its document even if nothing can be read."""
    try:
        yield
    except Failure as failure:
        if form and not isinstance(failure, BadInput):
            terminal.out(terminal.document(document(of_failure(failure)), form))
        raise


@app.command(cls=Command)
@with_flags(access=flags.access)
def status(
    access: Access,
    output: Annotated[
        StatusForm | None, Option("--output", "-o", metavar="FORM", help="wide, json or yaml.")
    ] = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Go on, and show each change.")] = False,
    no_headers: NoHeaders = False,
) -> None:
    """Show nodes, members, the quorum, and what needs fixing."""
    from kubectl_etcd.commands.status import command as operation

    is_document = output in (StatusForm.JSON, StatusForm.YAML)

    def as_document(document: dict[str, Any]) -> str:
        separator = "---\n" * (watch and output is StatusForm.YAML)
        return separator + terminal.document(document, output or StatusForm.JSON)

    def as_text(report: operation.Report) -> str:
        if is_document:
            return as_document(status_view.as_document(*report))
        if no_headers:
            return status_view.as_rows(*report, wide=bool(output))
        return status_view.as_text(*report, wide=bool(output), width=terminal.width_of(sys.stdout))

    documented = _documented(output if is_document else None, status_view.unread_as_document)
    if not watch:
        with documented:
            report = operation.status(access)
        terminal.out(as_text(report))
        return
    screen, watching = terminal.Screen(), closing(operation.watch(access))
    with documented, suppress(Interrupted, BrokenPipeError), watching as reports:
        for seen in reports:
            if not isinstance(seen, Failure):
                screen.show(as_text(seen), in_place=not is_document)
            elif is_document:
                terminal.err(f"error: {seen}")
                unread = status_view.unread_as_document(of_failure(seen))
                screen.show(as_document(unread), in_place=False)
            else:
                screen.show(f"error: {seen}", in_place=True)


@app.command(cls=Command)
@with_flags(access=flags.access)
def check(
    access: Access,
    output: ForScripts = None,
    offline: Annotated[
        bool, Option("--offline", help="Judge only the inventory or the kops spec.")
    ] = False,
    kops: Annotated[
        Path | None, Option(metavar="FILE", help="The output of `kops get -o yaml`.")
    ] = None,
) -> None:
    """Audit certificates, data, versions and endpoints too. Exits 3 on a finding of an error."""
    from kubectl_etcd.cli import check_view
    from kubectl_etcd.commands.check.findings import audit_findings
    from kubectl_etcd.commands.check.layouts import blueprint_findings, blueprint_of
    from kubectl_etcd.commands.check.offline import blueprints
    from kubectl_etcd.core.findings import ranked

    if offline and not (access.inventory or kops):
        raise BadInput("--offline judges a file: give --inventory or --kops.")
    planned, cluster, found = blueprints(access.inventory if offline else None, kops), None, []
    behind = None
    if not offline:
        from kubectl_etcd.commands.check.command import check as examine

        with _documented(output, lambda finding: check_view.as_document(None, (), [finding])):
            audit = examine(access)
        cluster, found, behind = audit.cluster, audit_findings(audit), audit.behind_endpoint
        planned += [blueprint_of(cluster.inventory)] if access.inventory else []
    found = ranked([*found, *(f for blueprint in planned for f in blueprint_findings(blueprint))])
    layouts = [layout for blueprint in planned for layout in blueprint.layouts]
    if output:
        document = check_view.as_document(cluster, layouts, found, behind)
        terminal.out(terminal.document(document, output))
    else:
        width = terminal.width_of(sys.stdout)
        terminal.out(check_view.as_text(cluster, layouts, found, width, behind))
    if any(finding.severity is Severity.ERROR for finding in found):
        raise Exit(Refused.exit_code)
