"""Snapshot files: where one is, what it holds, and which member gives the best."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import CORRUPT, Alarm, Member


@dataclass(frozen=True)
class Place:
    path: str
    host: str | None = None

    def __str__(self) -> str:
        return f"{self.host}:{self.path}" if self.host else self.path


def place_of(text: str) -> Place:
    """As scp reads it: a colon before any slash ends a host's name."""
    remote = re.fullmatch(r"((?:[^/:@]+@)?(?:\[[^\]/]+\]|[^/:]+)):(.*)", text, re.DOTALL)
    if not remote:
        return Place(text)
    if not remote[2].startswith("/"):
        raise BadInput(
            f"{text!r} reads as HOST:PATH, and that PATH must be absolute. "
            f"For a file on this machine, write ./{text}"
        )
    return Place(remote[2], remote[1].replace("[", "").replace("]", ""))


@dataclass(frozen=True)
class Contents:
    """Of a database, be it a snapshot or a member's own."""

    revision: int
    members: tuple[Member, ...]
    alarms: tuple[Alarm, ...]
    # etcd 3.5 does not note one.
    storage_version: str | None


@dataclass(frozen=True)
class Summary(Contents):
    size: int
    sha256: str


def best_source(cluster: Cluster, applied: Mapping[int, int]) -> Member | None:
    """`applied` has each member that answers. A follower spares the leader's disk and network."""
    etcd = cluster.etcd
    corrupt = {alarm.member_id for alarm in etcd.raised(CORRUPT)}

    def merit(member: Member) -> tuple[bool, bool, bool, int]:
        is_spare = member.is_healthy_voter and member.id != etcd.leader
        return member.id not in corrupt, member.is_healthy_voter, is_spare, applied[member.id]

    return max((member for member in etcd.members if member.id in applied), key=merit, default=None)


def cautions_about_source(cluster: Cluster, source: Member) -> Iterator[str]:
    name = cluster.name_of(source)
    if not source.is_healthy_voter:
        yield f"{name} is outside a quorum, so the snapshot may lack the latest writes."
    if Alarm(source.id, CORRUPT) in cluster.etcd.alarms:
        yield f"{name} has raised CORRUPT, and no other member answers."
    for rival in cluster.etcd.rivals:
        yield f"a second etcd cluster, {rival.cluster_id:x}, answers too. Its data is not saved."
