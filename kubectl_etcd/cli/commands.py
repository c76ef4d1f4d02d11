"""The commands. Each imports its operation late, so that `--help` stays quick."""

import sys
from collections.abc import Callable
from dataclasses import replace as with_changes
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer

from kubectl_etcd.cli import flags, status_view, terminal
from kubectl_etcd.cli.flags import ChangeFlags, with_flags
from kubectl_etcd.cli.progress import Progress
from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.intent import Request, Wish
from kubectl_etcd.operations.options import Access, Conduct

app = Typer(
    help="Change a kubeadm control plane without losing etcd's quorum.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
changes = with_flags(how=flags.change, access=flags.access)

TARGET_HELP = "A node name, a member name, a hex member ID or a peer address."
Zones = Annotated[list[str] | None, Option(metavar="[HOST=]ZONE", help="The new node's zone.")]
Addresses = Annotated[
    list[str] | None, Option(metavar="[HOST=]IP", help="The address that the new node advertises.")
]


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
@changes
def add(
    access: Access,
    how: ChangeFlags,
    hosts: Annotated[
        list[str] | None, Argument(metavar="[HOST]...", help="Whatever ssh accepts.")
    ] = None,
    zone: Zones = None,
    address: Addresses = None,
) -> None:
    """Join hosts as control-plane nodes. With none, print a join command and wait."""
    hosts = hosts or []
    wishes = [Wish(joins=True, host=host) for host in hosts] or [Wish(joins=True)]
    _change(access, how, ["add", *hosts], wishes, zone, address)


@app.command()
@changes
def remove(
    access: Access,
    how: ChangeFlags,
    target: Annotated[str, Argument(metavar="TARGET", help=TARGET_HELP)],
) -> None:
    """Retire a node and its member, alive or dead."""
    _change(access, how, ["remove", target], [Wish(target)])


@app.command()
@changes
def replace(
    access: Access,
    how: ChangeFlags,
    node: Annotated[str, Argument(metavar="NODE", help=TARGET_HELP)],
    host: Annotated[
        str | None, Option("--with", metavar="HOST", help="The new host: whatever ssh accepts.")
    ] = None,
    in_place: Annotated[
        bool, Option("--in-place", help="Erase the same machine and join it again.")
    ] = False,
    zone: Zones = None,
    address: Addresses = None,
) -> None:
    """Replace a node, in the safe order. With no new host, print a join command and wait."""
    if host is not None and in_place:
        raise BadInput("Give --with or --in-place, not both.")
    words = [
        "replace",
        node,
        *(["--with", host] if host is not None else []),
        *["--in-place"] * in_place,
    ]
    _change(access, how, words, [Wish(node, True, host, in_place)], zone, address)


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


def _reject_empty(words: list[str | None] | list[str]) -> None:
    """An unset shell variable must not turn one command into another."""
    if any(word is not None and not word.strip() for word in words):
        raise BadInput("A node or host is empty.")


def _change(
    access: Access,
    how: ChangeFlags,
    words: list[str],
    wishes: list[Wish],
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
    for flag, values in (("--zone", zone), ("--address", address)):
        words += [word for value in values or () for word in (flag, value)]
    request = Request((*words, *flags.risks_taken(how.conduct)), tuple(wishes), zones, addresses)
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
