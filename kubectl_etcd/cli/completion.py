"""kubectl_complete-etcd: candidates for the last word, in the form that kubectl reads."""

import contextlib
import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from typer.main import get_command

from kubectl_etcd.cli import command_line, terminal, variables
from kubectl_etcd.cli.commands import app
from kubectl_etcd.cli.commands.reports import StatusForm
from kubectl_etcd.cli.flags import Document
from kubectl_etcd.commands.guard_ids import GUARD_IDS
from kubectl_etcd.connect.access import Access, HostAccess
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.intent import Role

# What the shell adds: the names of files, or nothing.
FILES, NO_FILES = ":0", ":4"
_CHOICES = {"--accept": GUARD_IDS, "--host-access": tuple(HostAccess), "--role": tuple(Role)}
_TAKE_NODES = ("remove", "replace", "move-leader")


def complete(words: Sequence[str]) -> None:
    *before, typed = words or [""]
    line = command_line.read(get_command(app), before)
    command, options = line.command, command_line.options_of(line.command)
    before = list(line.words)
    flag, equals, value = typed.partition("=")
    if not (equals and flag in options):
        flag, value = before[-1] if before else "", typed
    if flag in options and not options[flag].is_flag:
        found = _values(command.name, options[flag].opts[0], before)
        wants_files = options[flag].metavar in ("FILE", "DIR", "PATH")
    else:
        found, wants_files = _words(command, options, before, typed)
    for candidate, description in found.items():
        if candidate.startswith(value) and candidate.isprintable():
            print(f"{candidate}\t{description}".rstrip())
    terminal.out(FILES if wants_files else NO_FILES)


def _values(command: str, flag: str, before: Sequence[str]) -> dict[str, str]:
    if flag == "--from":
        return _nodes(before)
    forms = tuple(StatusForm if command == "status" else Document)
    return dict.fromkeys(forms if flag == "--output" else _CHOICES.get(flag, ()), "")


def _words(
    command: Any, options: dict[str, Any], before: Sequence[str], typed: str
) -> tuple[dict[str, str], bool]:
    if typed.startswith("-"):
        return {name: own.help or "" for name, own in options.items() if name[1] == "-"}, False
    if commands := getattr(command, "commands", None):
        return {name: own.get_short_help_str(70) for name, own in commands.items()}, False
    return _nodes(before) if command.name in _TAKE_NODES else {}, "snapshot" in before[:1]


def _nodes(before: Sequence[str]) -> dict[str, str]:
    from kubectl_etcd.commands.completion import control_plane_names

    words = [
        part for word in before for part in (word.split("=", 1) if word[:2] == "--" else [word])
    ]
    flags = ("--kubeconfig", "--context", "--as")
    given = {flag: os.environ.get(variables.name_for(flag)) or None for flag in flags}
    given |= dict(pairwise(words))
    file = Path(name).expanduser() if (name := given["--kubeconfig"]) else None
    with contextlib.suppress(Failure):
        access = Access(file, given["--context"], as_user=given["--as"])
        return dict.fromkeys(control_plane_names(access), "")
    return {}
