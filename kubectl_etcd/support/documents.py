"""Text and YAML files as people save them, within limits."""

import io
import json
from pathlib import Path

import yaml

from kubectl_etcd.core.errors import BadInput

LARGEST_TEXT, LARGEST_JSON = 2 * 1024**2, 32 * 1024**2
# Counted with every alias written out, since a few lines can stand for billions.
MOST_VALUES, DEEPEST = 500_000, 100
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_bytes(path: Path, most: int) -> bytes:
    try:
        with open(path, "rb") as file:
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
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path} is not UTF-8 text, at line {line}. Save it as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{path} is binary. Save it as UTF-8 text.")
    return text


def read_yaml(path: Path, most: int = LARGEST_TEXT) -> list[object]:
    """Each document in it."""
    text = decode(path, read_bytes(path, most))
    try:
        refuse_a_bomb(path, text)
        return list(yaml.load_all(text, _LOADER))
    except (yaml.YAMLError, ValueError) as error:
        # Not the parser's own text: it quotes the line, which may hold a secret.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f" at line {mark.line + 1}: {problem}" if mark else ""
        raise BadInput(f"{path} is not valid YAML{where}.") from None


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
