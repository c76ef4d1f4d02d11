"""Text and YAML files as people save them, within limits."""

import codecs
import os
import stat
from pathlib import Path

import yaml

from kubectl_etcd.core.errors import BadInput

LARGEST_TEXT, LARGEST_JSON = 2 * 1024**2, 32 * 1024**2
# Counted with every alias written out, since a few lines can stand for billions.
MOST_VALUES, DEEPEST = 500_000, 100
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, most: int) -> bytes:
    try:
        # Without blocking, or a named pipe that nobody writes to would hang.
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        ) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.set_blocking(file.fileno(), True)
            data = file.read(most + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    refuse_beyond(path, len(data), most)
    return data


def refuse_beyond(path: Path, length: int, most: int) -> None:
    if length > most:
        raise BadInput(f"{path} is larger than the limit of {most // 1024**2} MiB.")


def decode(path: Path, data: bytes) -> str:
    """With no byte-order mark, and with plain line ends."""
    encoding = next((name for mark, name in _ENCODINGS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path} is not UTF-8 text, at line {line}. Save it as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{path} is binary, or UTF-16 without a byte-order mark. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: Path, most: int = LARGEST_TEXT) -> list[object]:
    """Each document in it."""
    text = decode(path, read_bytes(path, most))
    try:
        refuse_a_bomb(path, text)
        return list(yaml.load_all(text, _LOADER))
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{path} is not valid YAML{_where(error)}.") from None


def _where(error: Exception) -> str:
    """Not the parser's own text: it quotes the line, which may hold a secret."""
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
    return f" at line {mark.line + 1}: {problem}" if mark else ""


def refuse_a_bomb(path: Path, text: str) -> None:
    """Raises YAMLError for what is no YAML."""
    total, sizes, opened = 0, dict[str, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise BadInput(f"{path} has a YAML alias within its own anchor.")
            total += sizes.get(event.anchor or "", 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor or ""] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor or ""] = weight = 1 + len(event.value) // 100
            total += weight
        if total > MOST_VALUES or len(opened) > DEEPEST:
            raise BadInput(
                f"{path} is beyond the limit of {MOST_VALUES:,} values, {DEEPEST} deep, with its "
                "aliases written out."
            )
