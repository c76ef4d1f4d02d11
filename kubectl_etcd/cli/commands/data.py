"""The commands that look after etcd's data."""

import sys
from typing import Annotated

from typer import Argument, Option, Typer

from kubectl_etcd.cli import flags, terminal
from kubectl_etcd.cli.commands.shared import ForScripts, NoHeaders, changes, report
from kubectl_etcd.cli.flags import ChangeFlags, with_flags
from kubectl_etcd.cli.help import Command
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.model.backups import Place, place_of

app = Typer()
snapshot = Typer(help="Save, verify and restore backups of etcd.", no_args_is_help=True)
alarm = Typer(help="Show and disarm etcd's alarms.", no_args_is_help=True)
File = Annotated[str, Argument(metavar="FILE", help="A path here, or HOST:PATH.")]


@snapshot.command("save", cls=Command)
@changes
def snapshot_save(access: Access, how: ChangeFlags, file: File) -> None:
    """Save a verified snapshot from the best member. It holds every Secret."""
    from kubectl_etcd.commands.snapshot.command import save

    place = _place(file)
    report(access, how, lambda options, to: save(access, options, place, to))


@snapshot.command("status", cls=Command)
@with_flags(access=flags.access)
def snapshot_status(access: Access, file: File, output: ForScripts = None) -> None:
    """Verify a snapshot and say what it holds. No cluster is needed."""
    from kubectl_etcd.cli import snapshot_view
    from kubectl_etcd.commands.snapshot.command import status as summarise

    summary = summarise(access, place := _place(file))
    if output:
        terminal.out(terminal.document(snapshot_view.as_document(place, summary), output))
    else:
        terminal.out(snapshot_view.as_text(place, summary))


@snapshot.command("restore", cls=Command)
@changes
def snapshot_restore(access: Access, how: ChangeFlags, file: File) -> None:
    """Restore every member from a snapshot, over SSH. It needs no API server."""
    from kubectl_etcd.commands.restore.command import restore

    place = _place(file)
    report(access, how, lambda options, to: restore(access, options, place, to))


@app.command(cls=Command)
@changes
def recover(
    access: Access,
    how: ChangeFlags,
    host: Annotated[
        str, Option("--from", metavar="HOST", help="The survivor: whatever ssh accepts.")
    ],
) -> None:
    """Bring back a cluster that has lost quorum. It uses one member's data."""
    from kubectl_etcd.commands.restore import command as operation

    report(access, how, lambda options, to: operation.recover(access, options, host, to))


@app.command(cls=Command)
@changes
def defrag(
    access: Access,
    how: ChangeFlags,
    compact: Annotated[
        bool, Option("--compact", help="First drop all past revisions; last, disarm NOSPACE.")
    ] = False,
) -> None:
    """Give unused space back, one member at a time."""
    from kubectl_etcd.commands.defrag import command as operation

    report(access, how, lambda options, to: operation.defrag(access, options, to, compact=compact))


@alarm.command("list", cls=Command)
@with_flags(access=flags.access)
def alarm_list(access: Access, output: ForScripts = None, no_headers: NoHeaders = False) -> None:
    """Show the alarms that are raised. It needs no quorum."""
    from kubectl_etcd.cli import alarm_view
    from kubectl_etcd.commands.status.command import status as observe

    cluster, ways = observe(access)
    if not ways:
        raise Failure("No member answers on its client port, so the alarms are not known.")
    if output:
        terminal.out(terminal.document(alarm_view.as_document(cluster), output))
    elif cluster.etcd.alarms:
        terminal.out(
            alarm_view.as_text(cluster, terminal.width_of(sys.stdout), headers=not no_headers)
        )
    else:
        terminal.err("No alarm is raised.")


@alarm.command("disarm", cls=Command)
@changes
def alarm_disarm(access: Access, how: ChangeFlags) -> None:
    """Disarm alarms whose cause is gone."""
    from kubectl_etcd.commands.alarm.command import alarm_disarm as disarm

    report(access, how, lambda options, to: disarm(access, options, to))


def _place(file: str) -> Place:
    if file.strip() in ("", "-"):
        raise BadInput("Name a file. A snapshot in a pipe could not be verified before it is used.")
    return place_of(file)
