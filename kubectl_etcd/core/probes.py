"""From what each address answered to one picture of etcd."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kubectl_etcd.core.addresses import client_url, host_of
from kubectl_etcd.core.members import Alarm, Etcd, Health, Member, Rival

# Members are asked at slightly different moments, so a busy cluster always shows some lag.
CAUGHT_UP_LAG = 1000
# A restore or a recovery puts the revision at least this far ahead of the old cluster's.
REVISION_LEAP = 10**9


@dataclass(frozen=True)
class Status:
    cluster_id: int
    member_id: int
    version: str
    leader: int
    db_size: int
    committed: int
    applied: int
    is_learner: bool = False
    errors: tuple[str, ...] = ()
    db_in_use: int = 0
    revision: int = 0
    quota: int = 0


@dataclass(frozen=True)
class Digest:
    """Of a member's keys up to some revision. Two compare only if they were compacted alike."""

    value: int
    compacted: int


@dataclass(frozen=True)
class Listing:
    cluster_id: int
    members: tuple[Member, ...]
    is_linearizable: bool


@dataclass(frozen=True)
class Probe:
    url: str
    status: Status | None = None
    # With no status, this came from the peer port.
    listing: Listing | None = None
    # The addresses from which it was asked in vain. "" is the workstation.
    silent_from: tuple[str, ...] = ()
    tls_failure: str = ""
    # Why it could not be asked at all.
    obstacle: str = ""

    @property
    def cluster_id(self) -> int | None:
        answer = self.status or self.listing
        return answer.cluster_id if answer else None

    @property
    def passed_read(self) -> bool:
        return bool(self.listing and self.listing.is_linearizable)


def assemble(probes: Sequence[Probe]) -> Etcd | None:
    """None if no member gave its list."""
    groups = _groups(probes)
    if not groups:
        return None
    main, *others = groups
    listing = _freshest(main)
    rivals = [g for g in others if g[0].passed_read or g[0].cluster_id != listing.cluster_id]
    foreign = {probe.url for group in rivals for probe in group}
    own = [p for p in probes if p.cluster_id == listing.cluster_id and p.url not in foreign]
    statuses = [probe.status for probe in own if probe.status]
    leaders = [probe.status.leader for probe in own if probe.status and probe.passed_read]
    return Etcd(
        cluster_id=listing.cluster_id,
        members=tuple(_judge(member, probes, own) for member in listing.members),
        leader=max(leaders, key=leaders.count) or None if leaders else None,
        rivals=tuple(_rival(group) for group in rivals),
        alarms=_alarms(statuses),
    )


def are_of_one_mind(probes: Sequence[Probe]) -> bool:
    """Whether these are all of a list's members, under one leader, so that the list is each's."""
    if not probes or not (listing := probes[0].listing):
        return False
    statuses = [probe.status for probe in probes if probe.status]
    voters = sorted(member.id for member in listing.members if not member.is_learner)
    return (
        len(voters) == len(listing.members) == len(probes)
        and sorted(status.member_id for status in statuses) == voters
        and statuses[0].leader in voters
        and {(s.cluster_id, s.leader, s.errors) for s in statuses}
        == {(listing.cluster_id, statuses[0].leader, ())}
    )


def _groups(probes: Sequence[Probe]) -> list[list[Probe]]:
    """Probes that agree, the most credible first. A local list may be stale without dissenting."""
    groups: dict[object, list[Probe]] = defaultdict(list)
    for probe in probes:
        if probe.listing:
            ids = frozenset(member.id for member in probe.listing.members)
            groups[probe.cluster_id, ids if probe.passed_read else None].append(probe)

    def revision(group: Sequence[Probe]) -> int:
        return max((probe.status.revision for probe in group if probe.status), default=0)

    highest = max(map(revision, groups.values()), default=0)
    return sorted(
        groups.values(),
        key=lambda group: (
            group[0].passed_read,
            # What has been recovered wins over the dead that come back, however many they are.
            revision(group) > highest - REVISION_LEAP // 2,
            len({p.status.member_id if p.status else p.url for p in group}),
            len(_freshest(group).members),
        ),
        reverse=True,
    )


def _freshest(group: Sequence[Probe]) -> Listing:
    # Of two lists taken around a promotion, the one with more voters is the later.
    def freshness(probe: Probe) -> tuple[int, int]:
        members = probe.listing.members if probe.listing and probe.passed_read else ()
        return sum(not m.is_learner for m in members), probe.status.applied if probe.status else 0

    listing = max(group, key=freshness).listing
    assert listing is not None
    return listing


def _rival(group: Sequence[Probe]) -> Rival:
    listing = _freshest(group)
    addresses = tuple(sorted({host_of(probe.url) for probe in group}))
    return Rival(listing.cluster_id, listing.members, addresses, group[0].passed_read)


def _alarms(statuses: Sequence[Status]) -> tuple[Alarm, ...]:
    # Each member reports every alarm in the cluster, as protobuf text that leaves out a zero ID.
    alarms = set()
    for text in (text for status in statuses for text in status.errors):
        if kind := re.search(r"alarm:\s*(\w+)", text):
            member = re.search(r"memberID:\s*(\d+)", text)
            alarms.add(Alarm(int(member[1]) if member else 0, kind[1]))
    return tuple(sorted(alarms, key=lambda alarm: (alarm.kind, alarm.member_id)))


def _judge(member: Member, probes: Sequence[Probe], own: Sequence[Probe]) -> Member:
    answers = [probe for probe in own if probe.status and probe.status.member_id == member.id]
    if answers:
        return _judge_answer(member, max(answers, key=lambda probe: probe.passed_read), own)
    if not member.name:
        return replace(member, health=Health.UNSTARTED, trouble="was added but has not started")
    urls = set(map(client_url, member.client_urls))
    return _judge_silence(member, [probe for probe in probes if probe.url in urls], own)


def _judge_answer(member: Member, probe: Probe, own: Sequence[Probe]) -> Member:
    status = probe.status
    assert status is not None
    heads = [p.status.committed for p in own if p.status and p.status.member_id == status.leader]
    lag = max(0, heads[0] - status.applied) if heads else None
    if not status.leader and not probe.passed_read:
        trouble = "answers but has no leader"
    elif member.is_learner:
        trouble = "" if lag is not None and lag <= CAUGHT_UP_LAG else "is catching up"
    else:
        trouble = "" if probe.passed_read else "answers but fails a linearizable read"
    health = Health.UNHEALTHY if trouble else Health.HEALTHY
    return replace(
        member,
        health=health,
        trouble=trouble,
        version=status.version,
        db_size=status.db_size,
        db_in_use=status.db_in_use,
        lag=lag,
        quota=status.quota or None,
    )


def _judge_silence(member: Member, asked: Sequence[Probe], own: Sequence[Probe]) -> Member:
    if any(probe.status for probe in asked):
        trouble = "is gone: another etcd answers at its address"
        return replace(member, health=Health.UNREACHABLE, trouble=trouble)
    member = replace(member, health=Health.UNKNOWN)
    if failure := next((probe.tls_failure for probe in asked if probe.tls_failure), ""):
        return replace(member, trouble=f"fails TLS: {failure}", fails_tls=True)

    vantages = [vantage for probe in asked for vantage in probe.silent_from]
    survivors = {host_of(probe.url) for probe in own}
    # A survivor with no leader cannot reach a majority either, which backs the workstation up.
    leaderless = not any(probe.status and probe.status.leader for probe in own)
    if (len(vantages) > 1 and survivors & set(vantages)) or (vantages and leaderless):
        if any(probe in own for probe in asked):
            trouble = "answers only on its peer port, as etcd does when it starts without quorum"
            return replace(member, health=Health.UNHEALTHY, trouble=trouble)
        return replace(member, health=Health.UNREACHABLE, trouble="does not answer")
    if vantages:
        return replace(member, trouble="does not answer from here, and no survivor could ask it")
    obstacle = next((probe.obstacle for probe in asked if probe.obstacle), "no way leads to it")
    return replace(member, trouble=f"could not be asked: {obstacle}")
