"""The way out of CORRUPT: one member is removed, and the alarm is disarmed."""

from collections.abc import Sequence
from dataclasses import replace

from kubectl_etcd.core import targets
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Request
from kubectl_etcd.core.model.members import CORRUPT, Alarm, Health, Member
from kubectl_etcd.core.model.plan import Plan, State, Step
from kubectl_etcd.core.model.steps import Disarm, MoveLeader, RemoveMember, SaveSnapshot
from kubectl_etcd.core.safety.quorum import Quorum


def corrupt_target(cluster: Cluster, request: Request) -> str | None:
    """The target, if this request may be the way out of CORRUPT: one node leaves."""
    node_request, *others = request.node_requests
    return node_request.target if cluster.etcd.raised(CORRUPT) and not others else None


def member_named(cluster: Cluster, target: str) -> Member | None:
    """None if an earlier run has removed it."""
    return targets.resolve(cluster, target).member if targets.matching(cluster, target) else None


def once_cured(cluster: Cluster, member: Member | None) -> Cluster:
    """As the rest of the change will find it, or as near to that as can be told."""
    etcd = cluster.etcd
    members = tuple(other for other in etcd.members if other != member)
    if member and not cluster.config:
        # With no Node in sight, only its member can stand for the target.
        members += (replace(member, health=Health.UNREACHABLE, trouble="is corrupt"),)
    leads = member and member.id == etcd.leader and cluster.quorum.healthy > 1
    leader = targets.next_leader(cluster, None).id if leads else etcd.leader
    # NOSPACE cannot be cured before CORRUPT is, and so must not stand in the way.
    return replace(cluster, etcd=replace(etcd, members=members, leader=leader, alarms=()))


def plan_cure(
    cluster: Cluster, member: Member | None, keeper: Member | None, alarms: Sequence[Alarm]
) -> Plan:
    """Only as far as a writable etcd. The rest of the change needs its lock, and the API."""
    steps: list[Step] = []
    after = State.of(cluster)
    if member:
        steps.append(SaveSnapshot.on(cluster, keeper))
        if member.id == cluster.etcd.leader and cluster.quorum.healthy > 1:
            steps.append(MoveLeader.within(cluster, targets.next_leader(cluster, None)))
        now, name = cluster.quorum, cluster.name_of(member)
        left = Quorum(now.voters - (not member.is_learner), now.healthy - member.is_healthy_voter)
        after, text = replace(after, quorum=left), f"Remove member {member.hex_id} ({name})"
        steps.append(RemoveMember(text, after, 0, member, name))
    steps.append(replace(Disarm.of(cluster, alarms), after=after))
    reason = "etcd has raised CORRUPT, so this comes first, and a second plan does the rest."
    return Plan(tuple(steps), reason)
