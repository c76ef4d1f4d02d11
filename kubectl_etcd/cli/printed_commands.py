"""Gives each command in a message the access flags in use, so that it works as printed."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

Flags = Sequence[tuple[str, str]]

# Those that kubectl itself has. `kubectl config` is about a file, and not about one context.
KUBECTL_FLAGS = ("--kubeconfig", "--context", "--as", "--as-group")
# The fields of a document that hold advice. All others are data.
PROSE_FIELDS = ("message", "warnings", "reasons")

# The words of one shell command, as far as an operator, a comment or `--`.
_WORDS = r"""(?: (?!-- |#)(?:'[^']*'|"[^"]*"|[^\s'"`|&;<>])++)++"""
_OURS = rf"kubectl etcd{_WORDS}"
INLINE = re.compile(rf"`(?P<inline>{_OURS})`")
_LEFT_ALONE = (
    # What somebody ran is history, and no advice.
    rf"(?:\bis\s+running|\bDropped)\s+`{_OURS}`",
    rf"`{_OURS}`\s+(?:was\s+finished|is\s+unfinished)",
    # A hook's own output; and progress, which has been through here before it was indented.
    r"^(?:hook: | {6}).*",
)


def _pattern(indent: str) -> re.Pattern[str]:
    alone = rf"^{indent}(?P<alone>kubectl{_WORDS})"
    return re.compile("|".join((*_LEFT_ALONE, alone, INLINE.pattern)), re.MULTILINE)


_IN_PROSE, _IN_A_FIX = _pattern(" +"), _pattern(" *")


def in_text(text: str, flags: Flags) -> str:
    """A command is an indented line, or stands in backticks. To do this twice changes nothing."""
    return _IN_PROSE.sub(lambda found: _completed(found, flags), text) if flags else text


def in_document(data: Any, flags: Flags, field: str = "") -> Any:
    if isinstance(data, dict):
        return {key: in_document(value, flags, key) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [in_document(value, flags, field) for value in data]
    if isinstance(data, str) and field == "fix":
        return _IN_A_FIX.sub(lambda found: _completed(found, flags), data)
    return in_text(data, flags) if isinstance(data, str) and field in PROSE_FIELDS else data


def _completed(found: re.Match[str], flags: Flags) -> str:
    if not (command := found["alone"] or found["inline"]):
        return found[0]
    return found[0].replace(command, _with_flags(command, flags), 1)


def _with_flags(command: str, flags: Flags) -> str:
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    # As in "kubectl drain fails: ...", which is a sentence.
    if any(re.fullmatch(r"[a-z]+:", word) for word in words):
        return command
    given = {
        "--inventory" if word == "-i" else word.partition("=")[0]
        for before, word in pairwise(words)
        if before != "--hook"
    }
    missing = [(flag, value) for flag, value in flags if flag not in given]
    if words[1] == "etcd":
        return command + _spelled(missing)
    if "--kubeconfig" in given:  # it may be another file, with other contexts
        return command
    known = KUBECTL_FLAGS[:1] if words[1] == "config" else KUBECTL_FLAGS
    own = _spelled([(flag, value) for flag, value in missing if flag in known])
    return f"kubectl{own}{command.removeprefix('kubectl')}"


def _spelled(flags: Flags) -> str:
    return "".join(f" {flag} {shlex.quote(value)}" for flag, value in flags)
