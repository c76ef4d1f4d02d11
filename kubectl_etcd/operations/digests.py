"""Hashes of the members' data that can be compared."""

import contextlib
from collections.abc import Iterable

from kubectl_etcd.core.members import Member
from kubectl_etcd.core.probes import Digest
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.operations.survivors import Survivors
from kubectl_etcd.support.threads import each

# A member reads its whole database for a hash.
SECONDS = 60


def digests_of(survivors: Survivors, members: Iterable[Member]) -> dict[int, Digest]:
    """Of those that answer, at one revision."""
    ids = [member.id for member in members if member.answers and member.id in survivors.routes]
    if not ids:
        return {}

    def attempt() -> dict[int, Digest]:
        revision = min(each(lambda m: survivors.through(m, lambda c: c.status().revision), ids))
        found = each(lambda m: survivors.through(m, lambda c: c.digest(revision), SECONDS), ids)
        if len({digest.compacted for digest in found}) > 1:
            raise EtcdError("they are compacted at different revisions")
        return dict(zip(ids, found, strict=True))

    # The API server compacts every five minutes, perhaps just now.
    for _ in range(2):
        with contextlib.suppress(EtcdError):
            return attempt()
    return attempt()
