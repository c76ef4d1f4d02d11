"""The plugin's own keys in etcd. They are there so that every kind of access sees the same ones."""

import json
from dataclasses import dataclass, field

from kubectl_etcd.connect.etcd import EtcdConnection
from kubectl_etcd.core.model import record
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.etcd.client import Entry

PREFIX = "/kubectl-etcd/"
LOCKS, OPERATIONS = f"{PREFIX}locks/", f"{PREFIX}operations/"
CLAIM_FORMAT = 1


@dataclass(frozen=True)
class Stored:
    operations: tuple[Intent, ...] = ()
    unreadable: dict[str, str] = field(default_factory=dict)
    # Of all claims to the lock, the oldest holds it.
    lock: Entry | None = None


def read(etcd: EtcdConnection) -> Stored:
    return parse(etcd.any(lambda client: client.get(PREFIX, prefix=True)))


def parse(entries: list[Entry]) -> Stored:
    operations, unreadable = [], {}
    for entry in (entry for entry in entries if entry.key.startswith(OPERATIONS)):
        try:
            operations.append(record.decode(entry.value))
        except record.UnreadableRecord as why:
            unreadable[entry.key] = str(why)
    claims = (entry for entry in entries if entry.key.startswith(LOCKS))
    return Stored(tuple(operations), unreadable, min(claims, key=lambda c: c.created, default=None))


def holder_of(claimed: bytes | str) -> str:
    """Any claim holds the lock, whether or not it can be read."""
    try:
        held = json.loads(claimed)
        if "format" in held and held["format"] != CLAIM_FORMAT:
            return "a later release of kubectl etcd is running"
        step = f", at the step: {held['step']}" if "step" in held else ""
        return f"{held['operator']} is running `{held['command']}`{step}"
    except (ValueError, KeyError, TypeError):
        return "another kubectl etcd is running"
