"""All output passes through here, so that text from a cluster can never steer a terminal."""

import contextlib
import json
import os
import re
import sys
import textwrap
import threading
from collections.abc import Sequence
from typing import Any, TextIO

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CLEAR_LINE = "\r\x1b[K"
_overwritten = threading.Event()


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _write(stream: TextIO, text: str) -> None:
    # A closed pipe or terminal is no reason to stop halfway through a change.
    with contextlib.suppress(OSError):
        if _overwritten.is_set():
            _overwritten.clear()
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
        print(printable(text), file=stream, flush=True)


def overwrite(text: str) -> None:
    """A line on a terminal, which whatever comes next replaces."""
    _overwritten.set()
    with contextlib.suppress(OSError):
        line = printable(text)[: width_of(sys.stderr) - 1]
        print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)


def out(text: str = "") -> None:
    _write(sys.stdout, text)


def err(text: str = "") -> None:
    _write(sys.stderr, text)


def document(data: dict[str, Any], form: str) -> str:
    if form == "json":
        return json.dumps(data, indent=2)
    import yaml

    return yaml.safe_dump(data, sort_keys=False).rstrip()


def table(rows: Sequence[Sequence[str]], gap: int = 3) -> str:
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) + gap for column in zip(*cells, strict=True)]
    lines = ("".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n".join(lines)


def wrapped(text: str, width: int) -> str:
    """Folds prose. An indented line is a command or a list entry, and stays whole."""
    return "\n".join(
        line
        if line.startswith(" ")
        else textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
        for line in text.split("\n")
    )


def width_of(stream: TextIO) -> int:
    """Text that is piped is not folded, so that it can be searched."""
    return os.get_terminal_size(stream.fileno()).columns or 80 if stream.isatty() else sys.maxsize
