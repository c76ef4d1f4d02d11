"""All output passes through here, so that text from a cluster can never steer a terminal."""

import contextlib
import json
import os
import re
import sys
import textwrap
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from kubectl_etcd.cli import printed_commands

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CLEAR_LINE = "\r\x1b[K"
# Stands for a space while text is folded. No decoded text has it.
_NO_BREAK = "\udfff"
_overwritten = threading.Event()
# Red, yellow and green: for a line's first words, and for a whole cell of a table.
_COLOURS = {
    "1;31": r"(?m)^(error:|(Error|Refused) \([\w-]+\):|Quorum is LOST)"
    r"|(?<=  )(unhealthy|unreachable|refused|no quorum)(?=  |$)",
    "33": r"(?m)^(Warning|Accepted)( \([\w-]+\))?:|(?<=  )(unknown|unstarted|accepted)(?=  |$)",
    "32": r"(?m)^Quorum holds|(?<=  )(healthy|passed)(?=  |$)",
}


@dataclass
class Output:
    # The access flags in use, which every printed command gets.
    flags: printed_commands.Flags = ()
    # "json" or "yaml", if standard output is for a document.
    form: str | None = None
    has_document: bool = False


output = Output()


def _outgoing(text: str, stream: TextIO) -> str:
    if output.form and stream is sys.stdout:
        output.has_document = True
        return text
    return printed_commands.in_text(text, output.flags)


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def can_draw(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _painted(text: str, stream: TextIO) -> str:
    if can_draw(stream) and not os.environ.get("NO_COLOR"):
        for code, words in _COLOURS.items():
            text = re.sub(words, f"\x1b[{code}m\\g<0>\x1b[0m", text)
    return text


def _write(stream: TextIO, text: str) -> None:
    # A closed pipe or terminal is no reason to stop halfway through a change.
    with contextlib.suppress(OSError):
        if _overwritten.is_set():
            _overwritten.clear()
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
        print(_painted(printable(_outgoing(text, stream)), stream), file=stream, flush=True)


def overwrite(text: str) -> None:
    """A line on a terminal, which whatever comes next replaces."""
    _overwritten.set()
    with contextlib.suppress(OSError):
        line = printable(text)[: width_of(sys.stderr) - 1]
        print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)


class Screen:
    """Redraws in place on a terminal. Piped, it prints each text that differs from the last."""

    def __init__(self) -> None:
        self._shown: str | None = None
        self._rows = 0

    def show(self, text: str, *, in_place: bool) -> None:
        if (text := _outgoing(text, sys.stdout)) == self._shown:
            return
        if in_place and can_draw(sys.stdout):
            columns, rows = os.get_terminal_size(sys.stdout.fileno())
            # What has scrolled away could not be drawn over.
            lines = [
                line[at : at + (columns or 80)]
                for line in printable(text).split("\n")
                for at in range(0, len(line) or 1, columns or 80)
            ][: max(1, (rows or 24) - 1)]
            back = f"\x1b[{self._rows}F\x1b[J" if self._rows else ""
            print(back + _painted("\n".join(lines), sys.stdout), flush=True)
            self._rows = len(lines)
        else:
            # Unlike a change, this ends when nobody reads it any more.
            print("\n" * (in_place and self._shown is not None) + printable(text), flush=True)
        self._shown = text


def out(text: str = "") -> None:
    _write(sys.stdout, text)


def err(text: str = "") -> None:
    _write(sys.stderr, text)


def say(text: str) -> None:
    """Prose on standard error, folded to the terminal."""
    err(wrapped(text, width_of(sys.stderr)))


def document(data: dict[str, Any], form: str) -> str:
    data = printed_commands.in_document(data, output.flags)
    if form == "json":
        return json.dumps(data, indent=2)
    import yaml

    return yaml.safe_dump(data, sort_keys=False).rstrip()


def table(rows: Sequence[Sequence[str]], gap: int = 3) -> str:
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) + gap for column in zip(*cells, strict=True)]
    lines = ("".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n".join(lines)


def folded(
    rows: Sequence[Sequence[str]], column: int, width: int, gap: int = 3
) -> list[Sequence[str]]:
    """With one column's prose continued on further rows, so that the table fits."""
    others = (
        max(map(len, cells)) + gap
        for at, cells in enumerate(zip(*rows, strict=True))
        if at != column
    )
    room = max(20, width - sum(others))
    return [
        [line if at == column else "" if number else cell for at, cell in enumerate(row)]
        for row in rows
        for number, line in enumerate(wrapped(row[column], room).split("\n"))
    ]


def wrapped(text: str, width: int) -> str:
    """Folds prose. An indented line is a command or a list entry, and stays whole."""
    if output.flags:
        # Pasted from a folded line, a command would run without its flags.
        text = printed_commands.INLINE.sub(
            lambda found: found[0].replace(" ", _NO_BREAK),
            printed_commands.in_text(text, output.flags),
        )
    return "\n".join(
        line
        if line.startswith(" ")
        else textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
        for line in text.split("\n")
    ).replace(_NO_BREAK, " ")


def width_of(stream: TextIO) -> int:
    """Text that is piped is not folded, so that it can be searched."""
    return os.get_terminal_size(stream.fileno()).columns or 80 if stream.isatty() else sys.maxsize
