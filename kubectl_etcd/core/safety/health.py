"""From what each address answered to one picture of etcd."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kubectl_etcd.core.model.addresses import client_url, host_of
from kubectl_etcd.core.model.members import Alarm, Etcd, Health, Member, Rival
from kubectl_etcd.core.safety.quorum import Quorum

# Members are asked at slightly different moments, so a busy cluster always shows some lag.
CAUGHT_UP_LAG = 1000
# A restore or a recovery puts the revision at least this far ahead of the old cluster's.
REVISION_LEAP = 10**9
_SILENT = "does not answer"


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
    # The addresses from which it was asked, and did not answer. "" is the workstation.
    silent_from: tuple[str, ...] = ()
    tls_failure: str = ""
    # Why it could not be asked at all.
    obstacle: str = ""
    # For one that was silent: whether its port took a connection, and the IDs of all members
    # from which a peer received something meanwhile.
    accepts: bool = False
    heard: frozenset[int] = frozenset()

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
    rivals = [found for group in others if (found := _dissenters(group, main))]
    foreign = {probe.url for group in rivals for probe in group}
    own = [p for p in probes if p.cluster_id == listing.cluster_id and p.url not in foreign]
    statuses = [probe.status for probe in own if probe.status]
    leaders = [probe.status.leader for probe in own if probe.status and probe.passed_read]
    return Etcd(
        cluster_id=listing.cluster_id,
        members=_consistent([_judge(member, probes, own) for member in listing.members]),
        leader=max(leaders, key=leaders.count) or None if leaders else None,
        rivals=tuple(_rival(group, main) for group in rivals),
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

    highest = max(map(_revision, groups.values()), default=0)
    return sorted(
        groups.values(),
        key=lambda group: (
            group[0].passed_read,
            # What has been recovered wins over the dead that come back, however many they are.
            _revision(group) > highest - REVISION_LEAP // 2,
            len({p.status.member_id if p.status else p.url for p in group}),
            len(_freshest(group).members),
        ),
        reverse=True,
    )


def _dissenters(group: Sequence[Probe], main: Sequence[Probe]) -> Sequence[Probe]:
    listing = _freshest(main)
    if group[0].passed_read or group[0].cluster_id != listing.cluster_id:
        return group
    # The first node, if it loses its data, begins anew under the same cluster ID. What gives that
    # away is a member that it does not list, and that has seen more writes: a removed one has not.
    ids = {member.id for member in listing.members}
    addresses = {address for member in listing.members for address in member.all_addresses}
    unlisted = [
        p
        for p in group
        if not (p.status.member_id in ids if p.status else host_of(p.url) in addresses)
    ]
    return unlisted if _revision(unlisted) > _revision(main) else ()


def _revision(group: Sequence[Probe]) -> int:
    return max((probe.status.revision for probe in group if probe.status), default=0)


def _freshest(group: Sequence[Probe]) -> Listing:
    # Of two lists taken around a promotion, the one with more voters is the later.
    def freshness(probe: Probe, listing: Listing) -> tuple[int, int]:
        members = listing.members if probe.passed_read else ()
        return sum(not m.is_learner for m in members), probe.status.applied if probe.status else 0

    listed = [(probe, probe.listing) for probe in group if probe.listing]
    return max(listed, key=lambda pair: freshness(*pair))[1]


def _rival(group: Sequence[Probe], main: Sequence[Probe]) -> Rival:
    listing = _freshest(group)
    addresses = tuple(sorted({host_of(probe.url) for probe in group}))
    is_ahead = _revision(group) > _revision(main)
    return Rival(listing.cluster_id, listing.members, addresses, group[0].passed_read, is_ahead)


def _alarms(statuses: Sequence[Status]) -> tuple[Alarm, ...]:
    # Each member reports every alarm in the cluster, as protobuf text that leaves out a zero ID.
    alarms = set()
    for text in (text for status in statuses for text in status.errors):
        if kind := re.search(r"alarm:\s*(\w+)", text):
            member = re.search(r"memberID:\s*(\d+)", text)
            alarms.add(Alarm(int(member[1]) if member else 0, kind[1]))
    return tuple(sorted(alarms, key=lambda alarm: (alarm.kind, alarm.member_id)))


def _consistent(members: Sequence[Member]) -> tuple[Member, ...]:
    """A read that passed took a majority, so no more voters are dead than it can do without."""
    voters = [member for member in members if not member.is_learner]
    living = Quorum(len(voters), sum(not voter.is_gone for voter in voters))
    if living.holds or not any(voter.is_healthy_voter for voter in voters):
        return tuple(members)
    trouble = "does not answer in time, but etcd serves, so the silent voters are not all dead"
    return tuple(
        replace(m, health=Health.SLOW, trouble=trouble)
        if m in voters and m.trouble == _SILENT
        else m
        for m in members
    )


def _judge(member: Member, probes: Sequence[Probe], own: Sequence[Probe]) -> Member:
    answers = [
        (p.passed_read, p.status) for p in own if p.status and p.status.member_id == member.id
    ]
    if answers:
        passed_read, status = max(answers, key=lambda answer: answer[0])
        return _judge_answer(member, status, own, passed_read=passed_read)
    if not member.name:
        return replace(member, health=Health.UNSTARTED, trouble="was added but has not started")
    urls = set(map(client_url, member.client_urls))
    return _judge_silence(member, [probe for probe in probes if probe.url in urls], own)


def _judge_answer(
    member: Member, status: Status, own: Sequence[Probe], *, passed_read: bool
) -> Member:
    heads = [p.status.committed for p in own if p.status and p.status.member_id == status.leader]
    lag = max(0, heads[0] - status.applied) if heads else None
    health, trouble = Health.HEALTHY, ""
    if not status.leader and not passed_read:
        health, trouble = Health.UNHEALTHY, "answers but has no leader"
    elif member.is_learner and (lag is None or lag > CAUGHT_UP_LAG):
        health, trouble = Health.UNHEALTHY, "is catching up"
    elif not member.is_learner and not passed_read:
        # One that is cut off would have lost its leader by now.
        health, trouble = Health.SLOW, "has a leader, but passes no linearizable read in time"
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
    if any(probe.status or (probe.listing and probe not in own) for probe in asked):
        trouble = "is gone: another etcd answers at its address"
        return replace(member, health=Health.UNREACHABLE, trouble=trouble)
    if failure := next((probe.tls_failure for probe in asked if probe.tls_failure), ""):
        trouble = f"fails TLS: {failure}"
        return replace(member, health=Health.UNKNOWN, trouble=trouble, fails_tls=True)
    health, trouble = _meaning_of_silence(member, asked, own)
    return replace(member, health=health, trouble=trouble)


def _meaning_of_silence(
    member: Member, asked: Sequence[Probe], own: Sequence[Probe]
) -> tuple[Health, str]:
    vantages = [vantage for probe in asked for vantage in probe.silent_from]
    obstacle = next((probe.obstacle for probe in asked if probe.obstacle), "")
    if not vantages:
        return Health.UNKNOWN, f"could not be asked: {obstacle or 'no way leads to it'}"
    survivors = {host_of(probe.url) for probe in own}
    # A survivor with no leader cannot reach a majority either, which backs the workstation up.
    leaderless = not any(probe.status and probe.status.leader for probe in own)
    is_confirmed = leaderless or (len(vantages) > 1 and bool(survivors & set(vantages)))
    # A follower's linearizable read needs an answer from its leader.
    leads = any(p.passed_read and p.status and p.status.leader == member.id for p in own)
    is_heard = leads or any(member.id in probe.heard for probe in asked)
    has_peer_port = any(probe in own for probe in asked)

    if is_confirmed and has_peer_port and (leaderless or not is_heard):
        trouble = "answers only on its peer port, as etcd does when it starts without quorum"
        return Health.UNHEALTHY, trouble
    if is_confirmed and is_heard:
        return Health.SLOW, "does not answer in time, but its peers hear from it"
    if any(probe.accepts for probe in asked):
        return Health.SLOW, "does not answer in time, but its port accepts connections"
    if is_confirmed:
        return Health.UNREACHABLE, _SILENT
    if is_heard:
        return Health.UNKNOWN, "does not answer from here, but its peers hear from it"
    why = f": {obstacle}" if obstacle else ""
    return Health.UNKNOWN, f"does not answer from here, and no survivor could ask it{why}"
