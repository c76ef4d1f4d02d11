"""The commands. Each imports its operation late, so that `--help` stays quick."""

import sys
from collections.abc import Callable
from dataclasses import replace as with_changes
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from kubectl_etcd.cli import flags, status_view, terminal
from kubectl_etcd.cli.flags import ChangeFlags, Document, with_flags
from kubectl_etcd.cli.progress import Progress
from kubectl_etcd.core.backups import Place, place_of
from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.findings import Severity
from kubectl_etcd.core.intent import Request, Role, Wish
from kubectl_etcd.core.verdicts import Refused
from kubectl_etcd.operations.options import Access, Conduct

app = Typer(
    help="Change a kubeadm control plane without losing etcd's quorum.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
snapshot = Typer(help="Save, verify and restore backups of etcd.", no_args_is_help=True)
app.add_typer(snapshot, name="snapshot")
alarm = Typer(help="Show and disarm etcd's alarms.", no_args_is_help=True)
app.add_typer(alarm, name="alarm")
changes = with_flags(how=flags.change, access=flags.access)

TARGET_HELP = "A node name, a member name, a hex member ID or a peer address."
File = Annotated[str, Argument(metavar="FILE", help="A path here, or HOST:PATH.")]
ForScripts = Annotated[Document | None, Option("--output", "-o", help="For scripts.")]
Zones = Annotated[list[str] | None, Option(metavar="[HOST=]ZONE", help="The new node's zone.")]
Addresses = Annotated[
    list[str] | None, Option(metavar="[HOST=]IP", help="The address that the new node advertises.")
]


Roles = Annotated[Role | None, Option(help="With external etcd: only this role of the host.")]


class StatusForm(StrEnum):
    WIDE = "wide"
    JSON = "json"
    YAML = "yaml"


@app.command()
@with_flags(access=flags.access)
def status(
    access: Access,
    output: Annotated[StatusForm | None, Option("--output", "-o", help="Another form.")] = None,
) -> None:
    """Show nodes beside their etcd members, the quorum, and what needs mending."""
    from kubectl_etcd.operations.status import status as observe

    cluster, ways = observe(access)
    if output in (StatusForm.JSON, StatusForm.YAML):
        terminal.out(terminal.document(status_view.as_document(cluster, ways), output))
    else:
        width = terminal.width_of(sys.stdout)
        terminal.out(status_view.as_text(cluster, ways, wide=output is not None, width=width))


@app.command()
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


@app.command()
@changes
def add(
    access: Access,
    how: ChangeFlags,
    hosts: Annotated[
        list[str] | None, Argument(metavar="[HOST]...", help="Whatever ssh accepts.")
    ] = None,
    zone: Zones = None,
    address: Addresses = None,
    role: Roles = None,
) -> None:
    """Join hosts as control-plane nodes. With none, print a join command and wait."""
    hosts = hosts or []
    wishes = [Wish(joins=True, host=host) for host in hosts] or [Wish(joins=True)]
    _change(access, how, ["add", *hosts], wishes, role, zone, address)


@app.command()
@changes
def remove(
    access: Access,
    how: ChangeFlags,
    target: Annotated[str, Argument(metavar="TARGET", help=TARGET_HELP)],
    role: Roles = None,
) -> None:
    """Retire a node and its member, alive or dead."""
    _change(access, how, ["remove", target], [Wish(target)], role)


@app.command()
@changes
def replace(
    access: Access,
    how: ChangeFlags,
    nodes: Annotated[list[str], Argument(metavar="NODE | OLD=NEW...", help=TARGET_HELP)],
    host: Annotated[
        str | None, Option("--with", metavar="HOST", help="The new host: whatever ssh accepts.")
    ] = None,
    in_place: Annotated[
        bool, Option("--in-place", help="Erase the same machine and join it again.")
    ] = False,
    zone: Zones = None,
    address: Addresses = None,
    role: Roles = None,
) -> None:
    """Replace nodes, in the safe order. With no new host, print a join command and wait."""
    if host is not None and in_place:
        raise BadInput("Give --with or --in-place, not both.")
    pairs = [node.partition("=") for node in nodes]
    if len(nodes) == 1 and not pairs[0][1]:
        wishes = [Wish(nodes[0], True, host, in_place)]
    elif host is not None or in_place or not all(equals for _, equals, _ in pairs):
        raise BadInput("Write every node as OLD=NEW. --with and --in-place are for a single NODE.")
    else:
        _reject_empty([word for old, _, new in pairs for word in (old, new)])
        wishes = [Wish(old, True, new) for old, _, new in pairs]
    new_host = ["--with", host] if host is not None else []
    words = ["replace", *nodes, *new_host, *["--in-place"] * in_place]
    _change(access, how, words, wishes, role, zone, address)


@app.command()
@changes
def set_endpoint(
    access: Access,
    how: ChangeFlags,
    endpoint: Annotated[
        str, Argument(metavar="HOST:PORT", help="It must lead to the API servers already.")
    ],
) -> None:
    """Give the cluster a stable controlPlaneEndpoint, or move it."""
    target = flags.endpoint(endpoint)
    from kubectl_etcd.operations import set_endpoint as operation

    _report(access, how, lambda conduct, to: operation.set_endpoint(access, conduct, target, to))


@app.command()
@changes
def move_leader(
    access: Access,
    how: ChangeFlags,
    target: Annotated[str | None, Argument(metavar="[TARGET]", help=TARGET_HELP)] = None,
) -> None:
    """Move etcd's leadership to TARGET, or to the best voter."""
    from kubectl_etcd.operations import handover

    _reject_empty([target])
    _report(access, how, lambda conduct, to: handover.move_leader(access, conduct, target, to))


@app.command()
@changes
def abort(access: Access, how: ChangeFlags) -> None:
    """Drop an unfinished operation, and undo what can be undone. Never removes a voter."""
    from kubectl_etcd.operations import abort as operation

    _report(access, how, lambda conduct, to: operation.abort(access, conduct, to))


@snapshot.command("save")
@changes
def snapshot_save(access: Access, how: ChangeFlags, file: File) -> None:
    """Save a verified snapshot from the best member. It holds every Secret."""
    from kubectl_etcd.operations.backup.snapshot import save

    place = _place(file)
    _report(access, how, lambda conduct, to: save(access, conduct, place, to))


@snapshot.command("status")
@with_flags(access=flags.access)
def snapshot_status(access: Access, file: File, output: ForScripts = None) -> None:
    """Verify a snapshot and say what it holds. No cluster is needed."""
    from kubectl_etcd.cli import snapshot_view
    from kubectl_etcd.operations.backup.snapshot import status as summarise

    summary = summarise(access, place := _place(file))
    if output:
        terminal.out(terminal.document(snapshot_view.as_document(place, summary), output))
    else:
        terminal.out(snapshot_view.as_text(place, summary))


@snapshot.command("restore")
@changes
def snapshot_restore(access: Access, how: ChangeFlags, file: File) -> None:
    """Restore every member from a snapshot, over SSH. It needs no API server."""
    from kubectl_etcd.operations.rescue.commands import restore

    place = _place(file)
    _report(access, how, lambda conduct, to: restore(access, conduct, place, to))


@app.command()
@changes
def recover(
    access: Access,
    how: ChangeFlags,
    host: Annotated[
        str, Option("--from", metavar="HOST", help="The survivor: whatever ssh accepts.")
    ],
) -> None:
    """Bring back a cluster that has lost quorum, from one member's data."""
    from kubectl_etcd.operations.rescue import commands as operation

    _report(access, how, lambda conduct, to: operation.recover(access, conduct, host, to))


@app.command()
@changes
def defrag(
    access: Access,
    how: ChangeFlags,
    compact: Annotated[
        bool, Option("--compact", help="First drop all past revisions; last, disarm NOSPACE.")
    ] = False,
) -> None:
    """Give unused space back, one member at a time."""
    from kubectl_etcd.operations.upkeep import defrag as operation

    _report(access, how, lambda conduct, to: operation.defrag(access, conduct, to, compact=compact))


@alarm.command("list")
@with_flags(access=flags.access)
def alarm_list(access: Access, output: ForScripts = None) -> None:
    """Show the alarms that are raised. It needs no quorum."""
    from kubectl_etcd.cli import alarm_view
    from kubectl_etcd.operations.status import status as observe

    cluster, ways = observe(access)
    if not ways:
        raise Failure("No member answers on its client port, so the alarms are not known.")
    if output:
        terminal.out(terminal.document(alarm_view.as_document(cluster), output))
    elif cluster.etcd.alarms:
        terminal.out(alarm_view.as_text(cluster, terminal.width_of(sys.stdout)))
    else:
        terminal.err("No alarm is raised.")


@alarm.command("disarm")
@changes
def alarm_disarm(access: Access, how: ChangeFlags) -> None:
    """Disarm alarms whose cause is gone."""
    from kubectl_etcd.operations.upkeep.alarms import disarm

    _report(access, how, lambda conduct, to: disarm(access, conduct, to))


def _place(file: str) -> Place:
    if file.strip() in ("", "-"):
        raise BadInput("Name a file. A snapshot in a pipe could not be verified before it is used.")
    return place_of(file)


def _reject_empty(words: list[str | None] | list[str]) -> None:
    """An unset shell variable must not turn one command into another."""
    if any(word is not None and not word.strip() for word in words):
        raise BadInput("A node or host is empty.")


def _change(
    access: Access,
    how: ChangeFlags,
    words: list[str],
    wishes: list[Wish],
    role: Role | None,
    zone: list[str] | None = None,
    address: list[str] | None = None,
) -> None:
    from kubectl_etcd.operations.change import change

    _reject_empty(words)
    hosts = [wish.host or wish.target or "" for wish in wishes]
    if len(set(hosts)) < len(hosts):
        raise BadInput("The same host is named twice.")
    zones, addresses = (
        flags.by_host("--zone", zone, hosts),
        flags.by_host("--address", address, hosts),
    )
    for flag, values in (("--zone", zone), ("--address", address), ("--role", role and [role])):
        words += [word for value in values or () for word in (flag, value)]
    request = Request((*words, *how.conduct.words), tuple(wishes), zones, addresses, role)
    _report(access, how, lambda conduct, to: change(access, conduct, request, to))


def _report(
    access: Access, how: ChangeFlags, operation: Callable[[Conduct, Progress], str]
) -> None:
    progress = Progress(dry_run=how.conduct.dry_run, yes=how.yes, form=how.form)
    try:
        progress.conclude(
            operation(with_changes(how.conduct, flags=flags.to_repeat(access)), progress)
        )
    except Failure as failure:
        progress.fail(failure)
        raise
