"""The plugin's own keys in etcd. They are there so that every way in sees the same ones."""

import json
from dataclasses import dataclass, field
from operator import methodcaller
from uuid import uuid4

from kubectl_etcd.core import record, strays
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.intent import Intent
from kubectl_etcd.etcd.client import Entry
from kubectl_etcd.operations.survivors import Survivors

PREFIX = "/kubectl-etcd/"
LOCKS, OPERATIONS = f"{PREFIX}locks/", f"{PREFIX}operations/"
FINISHED_KEPT = 10
CLAIM_FORMAT = 1


@dataclass(frozen=True)
class Stored:
    operations: tuple[Intent, ...] = ()
    unreadable: dict[str, str] = field(default_factory=dict)
    # Of all claims to the lock, the oldest holds it.
    lock: Entry | None = None


def read(survivors: Survivors) -> Stored:
    return parse(survivors.any(lambda client: client.get(PREFIX, prefix=True)))


def parse(entries: list[Entry]) -> Stored:
    operations, unreadable = [], {}
    for entry in (entry for entry in entries if entry.key.startswith(OPERATIONS)):
        try:
            operations.append(record.decode(entry.value))
        except record.UnreadableRecord as why:
            unreadable[entry.key] = str(why)
    claims = (entry for entry in entries if entry.key.startswith(LOCKS))
    return Stored(tuple(operations), unreadable, min(claims, key=lambda c: c.created, default=None))


def claim(operator: str, command: str) -> str:
    """No two are alike."""
    return json.dumps(
        {"format": CLAIM_FORMAT, "operator": operator, "command": command, "id": uuid4().hex}
    )


def with_step(claimed: str, step: str) -> str:
    return json.dumps(json.loads(claimed) | {"step": step})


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


def write(survivors: Survivors, intent: Intent) -> None:
    survivors.any(lambda client: client.put(OPERATIONS + intent.id, record.encode(intent)))


def drop(survivors: Survivors, intent: Intent) -> None:
    survivors.any(lambda client: client.delete(OPERATIONS + intent.id))


def try_a_write(survivors: Survivors) -> None:
    survivors.any(lambda client: client.put(f"{PREFIX}trial", ""))
    survivors.any(lambda client: client.delete(f"{PREFIX}trial"))


def void(survivors: Survivors) -> None:
    """Records and locks in restored data tell of members that are no more."""
    for entry in survivors.any(lambda client: client.get(PREFIX, prefix=True)):
        survivors.any(methodcaller("delete", entry.key))


def prune(survivors: Survivors, cluster: Cluster) -> None:
    """Finished records tell a repeated command that it has nothing to do. A few are enough."""
    finished = sorted((i for i in cluster.operations if i.finished_at), key=lambda i: i.started_at)
    needed = [intent for intent, _ in strays.unerased(cluster)]
    for intent in finished[:-FINISHED_KEPT]:
        if intent not in needed:
            drop(survivors, intent)
