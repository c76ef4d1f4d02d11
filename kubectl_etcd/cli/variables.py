"""The access flags as environment variables."""

import os
from collections.abc import Collection

PREFIX = "KUBECTL_ETCD_"


def name_for(flag: str) -> str:
    return PREFIX + flag.removeprefix("--").replace("-", "_").upper()


def gives(flag: str) -> bool:
    return bool(os.environ.get(name_for(flag)))


def drop_overridden(typed: Collection[str]) -> None:
    """So that a hook that calls the plugin cannot be led to another cluster by one that lost."""
    for flag in typed:
        os.environ.pop(name_for(flag), None)
    # A hook is told the context in the plugin's kubeconfig, which another file need not have.
    if "--kubeconfig" in typed and f"{PREFIX}EVENT" in os.environ:
        os.environ.pop(name_for("--context"), None)


def origins(message: str, flags: Collection[tuple[str, str]]) -> str:
    """For an error about a value that nobody typed just now."""
    blamed = (
        flag
        for flag, value in flags
        # Its values are everyday words, and the parser has checked them.
        if flag != "--host-access" and (f"{flag}:" in message or value in message)
    )
    found = dict.fromkeys(filter(gives, blamed))
    return "".join(f"\n{flag} comes from {name_for(flag)}." for flag in found)
