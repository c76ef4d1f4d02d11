"""A snapshot is a database, followed by the SHA-256 of all that comes before."""

import hashlib
import json
from dataclasses import replace

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.backups import Contents, Summary
from kubectl_etcd.core.model.members import Alarm
from kubectl_etcd.etcd import protobuf
from kubectl_etcd.etcd.bolt import Bolt, Malformed, Read
from kubectl_etcd.etcd.client import ALARM_KINDS
from kubectl_etcd.etcd.etcdctl import member_from_json

TRAILER = 32
_SECTOR = 512


class Damaged(BadInput):
    """Its message completes the name of the file."""


class Hash:
    """Of a stream whose end is not known until it comes."""

    def __init__(self) -> None:
        self.size = 0
        self._hash = hashlib.sha256()
        self._held = b""

    def update(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if len(chunk) < TRAILER:
            chunk, self._held = self._held + chunk, b""
        self._hash.update(self._held)
        self._hash.update(memoryview(chunk)[:-TRAILER])
        self._held = chunk[-TRAILER:]

    def verified(self) -> str:
        return verify(self.size, self._hash.hexdigest(), self._held.hex())


def verify(size: int, computed: str, stated: str) -> str:
    if size % _SECTOR != TRAILER:
        raise Damaged("has no hash at its end: it is cut short, or a copy of a member's db file")
    if computed != stated:
        raise Damaged("does not match its own hash")
    return computed


def open_database(read: Read) -> Bolt:
    if read(0, 2) == b"\x1f\x8b":
        raise Damaged("is compressed; unpack it with gunzip first")
    try:
        return Bolt(read)
    except Malformed:
        raise Damaged("is no etcd snapshot, or only the start of one") from None


def summarise(database: Bolt, size: int, sha256: str) -> Summary:
    return Summary(**vars(contents(database)), size=size, sha256=sha256)


def contents(database: Bolt) -> Contents:
    try:
        meta = dict(database.entries(b"meta"))
        # Keys are stored by revision. A compaction may have dropped the latest, if it deleted.
        latest = next(database.entries(b"key", backwards=True), (b"", b""))[0]
        stamps = (latest, meta.get(b"finishedCompactRev", b""))
        members = [member_from_json(json.loads(value)) for _, value in database.entries(b"members")]
        version = meta.get(b"storageVersion", b"").decode() or None
        if not version:
            # Before 3.5.20, etcd never updates a member here: a promoted one stays a learner.
            members = [replace(member, is_learner=False) for member in members]
        return Contents(
            revision=max(1, *(int.from_bytes(stamp[:8]) for stamp in stamps)),
            members=tuple(members),
            alarms=tuple(_alarm(key) for key, _ in database.entries(b"alarm")),
            storage_version=version,
        )
    except (Malformed, ValueError, KeyError, TypeError, AttributeError):
        raise Damaged("matches its hash, but holds no sound etcd database") from None


def _alarm(data: bytes) -> Alarm:
    said = protobuf.numbers(data)
    return Alarm(said.get(1, 0), ALARM_KINDS[said[2]])
