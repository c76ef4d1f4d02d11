"""The commands that change the control plane."""

from typing import Annotated

from typer import Argument, Option, Typer

from kubectl_etcd.cli import flags
from kubectl_etcd.cli.commands.shared import changes, changes_nodes, joins_nodes, report
from kubectl_etcd.cli.flags import ChangeFlags
from kubectl_etcd.cli.help import Command
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.intent import NodeRequest, Request, Role

app = Typer()
TARGET_HELP = "A node name, a member name, a hex member ID or a peer address."
Zones = Annotated[list[str] | None, Option(metavar="[HOST=]ZONE", help="The new node's zone.")]
Addresses = Annotated[
    list[str] | None, Option(metavar="[HOST=]IP", help="The address that the new node advertises.")
]
Roles = Annotated[
    Role | None,
    Option(metavar="ROLE", help="With external etcd: only etcd, or only control-plane."),
]


@app.command(cls=Command)
@joins_nodes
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
    node_requests = [NodeRequest(joins=True, host=host) for host in hosts] or [
        NodeRequest(joins=True)
    ]
    _change(access, how, ["add", *hosts], node_requests, role, zone, address)


@app.command(cls=Command)
@changes_nodes
def remove(
    access: Access,
    how: ChangeFlags,
    target: Annotated[str, Argument(metavar="TARGET", help=TARGET_HELP)],
    role: Roles = None,
) -> None:
    """Retire a node and its member, alive or dead."""
    _change(access, how, ["remove", target], [NodeRequest(target)], role)


@app.command(cls=Command)
@joins_nodes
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
        node_requests = [NodeRequest(nodes[0], True, host, in_place)]
    elif host is not None or in_place or not all(equals for _, equals, _ in pairs):
        raise BadInput("Write every node as OLD=NEW. --with and --in-place are for a single NODE.")
    else:
        _reject_empty([word for old, _, new in pairs for word in (old, new)])
        node_requests = [NodeRequest(old, True, new) for old, _, new in pairs]
    new_host = ["--with", host] if host is not None else []
    words = ["replace", *nodes, *new_host, *["--in-place"] * in_place]
    _change(access, how, words, node_requests, role, zone, address)


@app.command(cls=Command)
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
    from kubectl_etcd.commands.set_endpoint import command as operation

    report(access, how, lambda options, to: operation.set_endpoint(access, options, target, to))


@app.command(cls=Command)
@changes
def move_leader(
    access: Access,
    how: ChangeFlags,
    target: Annotated[str | None, Argument(metavar="[TARGET]", help=TARGET_HELP)] = None,
) -> None:
    """Move etcd's leadership to TARGET, or to the best voter."""
    from kubectl_etcd.commands.move_leader import command as operation

    _reject_empty([target])
    report(access, how, lambda options, to: operation.move_leader(access, options, target, to))


@app.command(cls=Command)
@changes_nodes
def abort(access: Access, how: ChangeFlags) -> None:
    """Drop an unfinished operation, and undo what can be undone. Never removes a voter."""
    from kubectl_etcd.commands.abort import command as operation

    report(access, how, lambda options, to: operation.abort(access, options, to))


def _reject_empty(words: list[str | None] | list[str]) -> None:
    """An unset shell variable must not turn one command into another."""
    if any(word is not None and not word.strip() for word in words):
        raise BadInput("A node or host is empty.")


def _change(
    access: Access,
    how: ChangeFlags,
    words: list[str],
    node_requests: list[NodeRequest],
    role: Role | None,
    zone: list[str] | None = None,
    address: list[str] | None = None,
) -> None:
    from kubectl_etcd.commands.membership.command import change

    _reject_empty(words)
    hosts = [node_request.host or node_request.target or "" for node_request in node_requests]
    if len(set(hosts)) < len(hosts):
        raise BadInput("The same host is named twice.")
    zones, addresses = (
        flags.by_host("--zone", zone, hosts),
        flags.by_host("--address", address, hosts),
    )
    for flag, values in (("--zone", zone), ("--address", address), ("--role", role and [role])):
        words += [word for value in values or () for word in (flag, value)]
    request = Request((*words, *how.options.words), tuple(node_requests), zones, addresses, role)
    report(access, how, lambda options, to: change(access, options, request, to))
