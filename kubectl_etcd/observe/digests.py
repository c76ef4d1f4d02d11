"""Hashes of the members' data that can be compared."""

import contextlib
from collections.abc import Iterable

from kubectl_etcd.connect.etcd import EtcdConnection
from kubectl_etcd.core.model.members import CORRUPT, Etcd, Member
from kubectl_etcd.core.safety.health import Digest
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.support.threads import each

# A member reads its whole database for a hash.
SECONDS = 60


def digests_of(etcd: EtcdConnection, members: Iterable[Member]) -> dict[int, Digest]:
    """Of those that answer, at one revision."""
    ids = [member.id for member in members if member.answers and member.id in etcd.routes]
    if not ids:
        return {}

    def attempt() -> dict[int, Digest]:
        revision = min(each(lambda m: etcd.through(m, lambda c: c.status().revision), ids))
        found = each(lambda m: etcd.through(m, lambda c: c.digest(revision), SECONDS), ids)
        if len({digest.compacted for digest in found}) > 1:
            raise EtcdError("they are compacted at different revisions")
        return dict(zip(ids, found, strict=True))

    # The API server compacts every five minutes, perhaps just now.
    for _ in range(2):
        with contextlib.suppress(EtcdError):
            return attempt()
    return attempt()


def latest_digests(etcd: EtcdConnection, members: Etcd) -> dict[int, Digest]:
    """Under CORRUPT only. No write lands then, so members differ if their latest revisions do."""

    def digest(member: Member) -> Digest | None:
        with contextlib.suppress(EtcdError):
            return etcd.through(member.id, lambda client: client.digest(0), SECONDS)
        return None

    voters = [m for m in members.voters if m.is_healthy_voter and members.raised(CORRUPT)]
    found = zip(voters, each(digest, voters), strict=True)
    return {voter.id: own for voter, own in found if own}
