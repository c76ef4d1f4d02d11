"""etcd's side of the cluster."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from kubectl_etcd.core.model.addresses import host_of, is_ip, is_loopback

NOSPACE, CORRUPT = "NOSPACE", "CORRUPT"
# By their place in the PKI folder.
API_CERTIFICATE, SERVER_CERTIFICATE, PEER_CERTIFICATE = "apiserver", "etcd/server", "etcd/peer"


class Health(StrEnum):
    HEALTHY = "healthy"
    UNHEALTHY = "unhealthy"
    # It shows signs of life, and does not answer in time.
    SLOW = "slow"
    UNREACHABLE = "unreachable"
    UNSTARTED = "unstarted"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Certificate:
    holder: str
    subject: str
    issuer: str
    not_before: datetime
    not_after: datetime
    # Its subject alternative names, DNS and IP alike.
    names: tuple[str, ...] = ()

    def covers(self, host: str) -> bool:
        return host in self.names or (
            not is_ip(host) and f"*.{host.partition('.')[2]}" in self.names
        )

    def __str__(self) -> str:
        return (
            f"{self.holder} ({self.subject}, issued by {self.issuer}, valid from "
            f"{self.not_before:%Y-%m-%d %H:%M} to {self.not_after:%Y-%m-%d %H:%M} UTC)"
        )


@dataclass(frozen=True)
class Member:
    id: int
    name: str
    peer_urls: tuple[str, ...]
    client_urls: tuple[str, ...] = ()
    is_learner: bool = False
    health: Health = Health.UNKNOWN
    # Completes "cp3 ...", for a member that is not healthy.
    trouble: str = ""
    fails_tls: bool = False
    version: str | None = None
    db_size: int | None = None
    db_in_use: int | None = None
    lag: int | None = None
    # Only etcd 3.6 and later tell.
    quota: int | None = None

    @property
    def hex_id(self) -> str:
        return f"{self.id:x}"

    @cached_property
    def addresses(self) -> tuple[str, ...]:
        return tuple(host_of(url) for url in self.peer_urls)

    @cached_property
    def all_addresses(self) -> tuple[str, ...]:
        """A stored peer URL can be stale or loopback. The client URL is published at each start."""
        hosts = dict.fromkeys((*self.addresses, *map(host_of, self.client_urls)))
        return tuple(host for host in hosts if not is_loopback(host)) or self.addresses

    @property
    def is_healthy_voter(self) -> bool:
        return self.health is Health.HEALTHY and not self.is_learner

    @property
    def is_in_doubt(self) -> bool:
        """It may be voting, and it may not."""
        return self.health in (Health.SLOW, Health.UNKNOWN)

    @property
    def is_dead(self) -> bool:
        """It takes no part in the cluster, though its process may run."""
        return self.health is not Health.HEALTHY and not self.is_in_doubt

    @property
    def is_gone(self) -> bool:
        """Dead, and with no sign of life. Only such a member is advised to be replaced."""
        return self.is_dead and not self.answers

    @property
    def answers(self) -> bool:
        return self.health in (Health.HEALTHY, Health.UNHEALTHY) or self.version is not None


@dataclass(frozen=True)
class Rival:
    """Another etcd cluster that answers where this one's members were expected."""

    cluster_id: int
    members: tuple[Member, ...]
    addresses: tuple[str, ...]
    has_quorum: bool
    # It has seen more writes, so it may be the real one, and the other an empty newcomer.
    is_ahead: bool = False


@dataclass(frozen=True)
class Alarm:
    member_id: int
    kind: str


@dataclass(frozen=True)
class Etcd:
    cluster_id: int
    members: tuple[Member, ...]
    leader: int | None = None
    rivals: tuple[Rival, ...] = ()
    alarms: tuple[Alarm, ...] = ()

    def member(self, member_id: int | None) -> Member | None:
        return next((member for member in self.members if member.id == member_id), None)

    def raised(self, kind: str) -> tuple[Alarm, ...]:
        return tuple(alarm for alarm in self.alarms if alarm.kind == kind)

    def may_have_replaced(self, rival: Rival) -> bool:
        """Whether this looks like a node that lost its data, and the rival like what it left."""
        return rival.is_ahead and len(rival.members) > len(self.members)

    def has_rival_at(self, address: str) -> bool:
        return any(address in rival.addresses for rival in self.rivals)

    @cached_property
    def voters(self) -> tuple[Member, ...]:
        return tuple(member for member in self.members if not member.is_learner)

    @property
    def is_available(self) -> bool:
        """A linearizable read passed, which no minority can do."""
        return any(member.is_healthy_voter for member in self.members)
