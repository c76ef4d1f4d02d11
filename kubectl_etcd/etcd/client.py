"""What the plugin asks of one etcd member."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.members import CORRUPT, NOSPACE, Alarm
from kubectl_etcd.core.safety.health import Digest, Listing, Status

# Whole messages, since etcd's status codes vary between versions.
LEASE_NOT_FOUND = "etcdserver: requested lease not found"
NOT_LEADER = "etcdserver: not leader"
COMPACTED = "etcdserver: mvcc: required revision has been compacted"
ALARM_KINDS = {1: NOSPACE, 2: CORRUPT}
_UNDECIDED = ("etcdserver: request timed out", "etcdserver: server stopped")


class EtcdError(Failure):
    pass


class Rejected(EtcdError):
    """The member said no, and did nothing."""


class NoAnswer(EtcdError):
    """The member did not answer in time. A change may have applied all the same."""


class NoRoute(EtcdError):
    """The pod or tunnel failed, which says nothing of the member. A change may have applied."""


class SlowRoute(NoRoute):
    """The pod did not answer in time, as on an overloaded cluster."""


class TlsFailure(EtcdError):
    pass


def from_server(message: str) -> EtcdError | None:
    """None unless these are etcd's own words."""
    if message.startswith(_UNDECIDED):
        return NoAnswer(message)
    if message.startswith("etcdserver: ") or message == "raft proposal dropped":
        return Rejected(message)
    return None


@dataclass(frozen=True)
class Entry:
    key: str
    value: bytes
    created: int
    modified: int
    lease: int = 0


class EtcdClient(Protocol):
    """Every call ends within the client's deadline, and raises only EtcdError."""

    def status(self) -> Status: ...

    def members(self) -> Listing:
        """A linearizable read, so it also proves that the member is part of a quorum."""

    def add_learner(self, peer_url: str) -> int: ...

    def promote(self, member_id: int) -> None: ...

    def digest(self, revision: int) -> Digest: ...

    def remove_member(self, member_id: int) -> None: ...

    def move_leader(self, member_id: int) -> None:
        """Only the leader takes this."""

    def compact(self, revision: int) -> None:
        """Returns once this member has freed the space, even if it was compacted already."""

    def defragment(self) -> None:
        """This member only. It serves nothing meanwhile, and goes on if the call gives up."""

    def disarm(self, alarms: Collection[Alarm]) -> None:
        """It may take other NOSPACE alarms along, which return if true. Never another CORRUPT."""

    def get(self, key: str, *, prefix: bool = False) -> list[Entry]: ...

    def put(self, key: str, value: str, lease: int = 0) -> None: ...

    def delete(self, key: str) -> None: ...

    def grant(self, seconds: int) -> int: ...

    def renew(self, lease: int) -> bool:
        """False if the lease has ended."""

    def seconds_left(self, lease: int) -> int:
        """Negative if the lease has ended."""

    def revoke(self, lease: int) -> None: ...

    def close(self) -> None: ...
