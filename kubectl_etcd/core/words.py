"""Small pieces of wording that messages share."""

import re
import shlex
from collections.abc import Iterable, Sequence


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    *most, last = list(items) or [""]
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def abridged(names: Sequence[str], most: int = 5) -> str:
    rest = len(names) - most
    return listed([*names[:most], *([counted(rest, "other")] if rest > 0 else [])])


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def command(*words: str) -> str:
    return shlex.join(("kubectl", "etcd", *words))


def size(octets: int) -> str:
    if octets < 1e6:
        return f"{octets / 1e3:.0f} kB"
    return f"{octets / 1e6:.1f} MB" if octets < 1e9 else f"{octets / 1e9:.1f} GB"


def release_of(version: str | None) -> tuple[int, ...] | None:
    """(1, 34, 3) for v1.34.3-rc.1."""
    found = re.match(r"v?(\d+)\.(\d+)\.(\d+)", version or "")
    return tuple(map(int, found.groups())) if found else None
