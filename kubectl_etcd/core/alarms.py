"""Disarming alarms, and the way out of CORRUPT."""

from collections.abc import Sequence
from dataclasses import replace

from kubectl_etcd.core import advice, targets
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.intent import Request
from kubectl_etcd.core.members import CORRUPT, Alarm, Health, Member
from kubectl_etcd.core.plan import Action, Plan, Step, standing_step
from kubectl_etcd.core.planner import plan_handover
from kubectl_etcd.core.quorum import Quorum
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.words import listed


def disarming(cluster: Cluster, alarms: Sequence[Alarm]) -> Step:
    parts = (
        f"{kind} of {listed(advice.raiser(cluster, a) for a in alarms if a.kind == kind)}"
        for kind in dict.fromkeys(alarm.kind for alarm in alarms)
    )
    return standing_step(cluster, Action.DISARM, f"Disarm {', and '.join(parts)}")


def patient_of(cluster: Cluster, request: Request) -> str | None:
    """The target, if this request may be the way out of CORRUPT: one node leaves."""
    wish, *others = request.wishes
    return wish.target if cluster.etcd.raised(CORRUPT) and not others else None


def member_named(cluster: Cluster, target: str) -> Member | None:
    """None if an earlier run has removed it."""
    return targets.resolve(cluster, target).member if targets.matching(cluster, target) else None


def plan_cure(
    cluster: Cluster, member: Member | None, keeper: Member | None, *, snapshot: bool
) -> Plan:
    """Only as far as a writable etcd. The rest of the change needs its lock, and the API."""
    disarm = disarming(cluster, cluster.etcd.raised(CORRUPT))
    reason = "etcd has raised CORRUPT, so this comes first, and a second plan does the rest."
    if not member:
        return Plan((disarm,), reason)
    steps: list[Step] = []
    if snapshot:
        text = f"Save a snapshot on {cluster.name_of(keeper)}" if keeper else "Save a snapshot"
        steps.append(replace(standing_step(cluster, Action.SNAPSHOT, text), member=keeper))
    if member.id == cluster.etcd.leader and cluster.quorum.healthy > 1:
        steps += plan_handover(Survey(cluster), targets.heir(cluster, None)).steps
    now = cluster.quorum
    after = Quorum(now.voters - (not member.is_learner), now.healthy - member.is_healthy_voter)
    text = f"Remove member {member.hex_id} ({cluster.name_of(member)})"
    steps.append(replace(standing_step(cluster, Action.REMOVE_MEMBER, text), quorum=after))
    return Plan((*steps, replace(disarm, quorum=after)), reason)


def once_cured(cluster: Cluster, member: Member | None) -> Cluster:
    """As the rest of the change will find it, or as near to that as can be told."""
    etcd = cluster.etcd
    members = tuple(other for other in etcd.members if other != member)
    if member and not cluster.config:
        # With no Node in sight, only its member can stand for the target.
        members += (replace(member, health=Health.UNREACHABLE, trouble="is corrupt"),)
    leads = member and member.id == etcd.leader and cluster.quorum.healthy > 1
    leader = targets.heir(cluster, None).id if leads else etcd.leader
    # NOSPACE cannot be cured before CORRUPT is, and so must not stand in the way.
    return replace(cluster, etcd=replace(etcd, members=members, leader=leader, alarms=()))
