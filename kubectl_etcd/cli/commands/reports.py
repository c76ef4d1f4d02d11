"""The commands that only look."""

import sys
from contextlib import closing, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from kubectl_etcd.cli import flags, status_view, terminal
from kubectl_etcd.cli.commands.shared import ForScripts, NoHeaders
from kubectl_etcd.cli.flags import with_flags
from kubectl_etcd.cli.help import Command
from kubectl_etcd.core.errors import BadInput, Failure, Interrupted
from kubectl_etcd.core.findings import Severity
from kubectl_etcd.core.verdicts import Refused
from kubectl_etcd.operations.options import Access

app = Typer()


class StatusForm(StrEnum):
    WIDE = "wide"
    JSON = "json"
    YAML = "yaml"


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
    """Show nodes, members, the quorum, and what needs mending."""
    from kubectl_etcd.operations import status as operation

    is_document = output in (StatusForm.JSON, StatusForm.YAML)

    def as_text(report: operation.Report) -> str:
        if output and is_document:
            return "---\n" * (watch and output is StatusForm.YAML) + terminal.document(
                status_view.as_document(*report), output
            )
        if no_headers:
            return status_view.as_rows(*report, wide=bool(output))
        return status_view.as_text(*report, wide=bool(output), width=terminal.width_of(sys.stdout))

    if not watch:
        terminal.out(as_text(operation.status(access)))
        return
    screen = terminal.Screen()
    with suppress(Interrupted, BrokenPipeError), closing(operation.watch(access)) as reports:
        for report in reports:
            if not isinstance(report, Failure):
                screen.show(as_text(report), in_place=not is_document)
            elif is_document:
                terminal.err(f"error: {report}")
            else:
                screen.show(f"error: {report}", in_place=True)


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
    from kubectl_etcd.core.audit import audit_findings
    from kubectl_etcd.core.findings import ranked
    from kubectl_etcd.core.layouts import blueprint_findings, blueprint_of
    from kubectl_etcd.operations.inputs import blueprints

    if offline and not (access.inventory or kops):
        raise BadInput("--offline judges a file: give --inventory or --kops.")
    planned, cluster, found = blueprints(access.inventory if offline else None, kops), None, []
    if not offline:
        from kubectl_etcd.operations.check import check as examine

        audit = examine(access)
        cluster, found = audit.cluster, audit_findings(audit)
        planned += [blueprint_of(cluster.inventory)] if access.inventory else []
    found = ranked([*found, *(f for blueprint in planned for f in blueprint_findings(blueprint))])
    layouts = [layout for blueprint in planned for layout in blueprint.layouts]
    if output:
        terminal.out(terminal.document(check_view.as_document(cluster, layouts, found), output))
    else:
        terminal.out(check_view.as_text(cluster, layouts, found, terminal.width_of(sys.stdout)))
    if any(finding.severity is Severity.ERROR for finding in found):
        raise Exit(Refused.exit_code)
