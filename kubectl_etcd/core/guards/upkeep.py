"""Guards on `defrag`, on `alarm disarm`, and on the way out of CORRUPT."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from kubectl_etcd.core import advice
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.guards import standing
from kubectl_etcd.core.guards.case import Case, Guard, Remarks
from kubectl_etcd.core.guards.external import on_each_etcd
from kubectl_etcd.core.members import CORRUPT, NOSPACE, Alarm, Member
from kubectl_etcd.core.plan import Action
from kubectl_etcd.core.probes import Digest
from kubectl_etcd.core.verdicts import NotChecked, Objection
from kubectl_etcd.core.words import counted

# For the log, which goes on growing while the copy is written.
DEFRAG_HEADROOM = 128 * 1024**2


def _quorum(case: Case) -> Remarks:
    if not case.cluster.quorum.holds:
        yield advice.without_quorum(case.cluster)
    elif after := next(
        (s.quorum for s in case.plan.steps if s.quorum.voters and not s.quorum.holds), None
    ):
        lead = f"afterwards, {after.healthy} of {after.voters} voters would be healthy."
        yield advice.mend_first(
            lead, case.cluster, [m for m in case.cluster.etcd.voters if m.trouble]
        )


def _locked(case: Case) -> Remarks:
    """An alarm may be what holds an unfinished operation up."""
    if case.cluster.lock_holder or not case.cluster.etcd.alarms:
        yield from standing.locked(case)


@dataclass(frozen=True)
class DefragCase(Case):
    # The members that were silent when the run began.
    silent: frozenset[int] = frozenset()


def _unhealthy_member(case: Case) -> Remarks:
    assert isinstance(case, DefragCase)
    cluster = case.cluster
    # Under NOSPACE a dead member cannot be removed first.
    excused = case.silent if cluster.etcd.raised(NOSPACE) else frozenset()

    def is_excused(member: Member) -> bool:
        # One that an earlier run left defragmenting is silent too.
        facts = case.survey.seat_host(cluster.seat_of(member))
        return member.id in excused and not (facts and facts.runs_etcd and cluster.is_stacked)

    ill = [member for member in cluster.etcd.voters if member.trouble and not is_excused(member)]
    if ill and case.plan.having(Action.DEFRAGMENT) and cluster.quorum.holds:
        lead = "a member serves nothing while it is defragmented, so the others must be healthy."
        if not cluster.etcd.raised(NOSPACE):
            yield advice.mend_first(lead, cluster, ill)
            return
        states = " ".join(f"{cluster.name_of(member)} {member.trouble}." for member in ill)
        way_out = "If it is still being defragmented, wait. Otherwise mend it, or stop it."
        yield Objection(f"{lead}\n{states} {way_out}")


def silent_members(cluster: Cluster) -> frozenset[int]:
    return frozenset(member.id for member in cluster.all_members if not member.answers)


def _corrupt(case: Case) -> Remarks:
    for alarm in case.cluster.etcd.raised(CORRUPT):
        yield advice.about_alarm(case.cluster, alarm)


def _disk_space(case: Case) -> Remarks:
    config = case.cluster.config
    for member in filter(None, (step.member for step in case.plan.having(Action.DEFRAGMENT))):
        seat, needed = case.cluster.seat_of(member), (member.db_in_use or 0) + DEFRAG_HEADROOM
        if not config or not (facts := case.survey.seat_host(seat)):
            yield NotChecked(f"{seat.name}'s host was not examined")
        # What a compaction leaves to be copied is known only afterwards, and judged then.
        elif facts.data_free_bytes < needed and not case.plan.having(Action.COMPACT):
            folder = facts.data_dir or config.data_dir
            yield advice.about_space(seat.name, folder, facts.data_free_bytes, needed)


DEFRAG_GUARDS: dict[str, tuple[Guard, ...]] = {
    "split-brain": (standing.split_brain,),
    "quorum": (on_each_etcd(_quorum),),
    "unhealthy-member": (on_each_etcd(_unhealthy_member),),
    "locked": (_locked,),
    "alarm": (on_each_etcd(_corrupt),),
    "disk-space": (on_each_etcd(_disk_space),),
}


@dataclass(frozen=True)
class AlarmCase(Case):
    # Of the healthy voters, and under CORRUPT only.
    digests: Mapping[int, Digest]
    # The member that is removed before CORRUPT is disarmed.
    patient: Member | None = None


def _data_mismatch(case: AlarmCase) -> Remarks:
    """The alarm may name the wrong member: a leader whose own data is bad blames its followers."""
    cluster = case.cluster
    if not cluster.etcd.raised(CORRUPT) or not cluster.quorum.holds:
        return
    staying = [m for m in cluster.etcd.voters if m != case.patient and m.id in case.digests]
    if len({case.digests[member.id] for member in staying}) > 1:
        yield from filter(None, [advice.about_digests(cluster, case.digests)])
    elif len(staying) < cluster.quorum.needed:
        yield Objection(
            f"only {counted(len(staying), 'voter')} of {cluster.quorum.voters} can vouch for the "
            f"data that would stay, and {cluster.quorum.needed} are needed.\n"
            "Bring the others back, or go back to a snapshot:",
            advice.RESTORE,
        )


def _disarms_too_soon(case: AlarmCase) -> Remarks:
    agree = _hashes_agree(case)
    yield from (replace(objection, acceptable=agree) for objection in _of_present_members(case))


def _hashes_agree(case: AlarmCase) -> bool:
    has_all = all(voter.id in case.digests for voter in case.cluster.etcd.voters if voter.answers)
    return has_all and len(set(case.digests.values())) == 1


def _of_present_members(case: Case) -> list[Objection]:
    etcd = case.cluster.etcd
    standing_ones = (alarm for alarm in etcd.raised(CORRUPT) if etcd.member(alarm.member_id))
    return [advice.about_alarm(case.cluster, alarm) for alarm in standing_ones]


def _database_size(case: AlarmCase) -> Remarks:
    cluster = case.cluster
    for member in cluster.etcd.members if cluster.etcd.raised(NOSPACE) else ():
        if not (quota := cluster.known_quota(member)):
            yield NotChecked(f"{cluster.name_of(member)}'s quota is not known")
        elif (member.db_size or 0) >= quota and not cluster.etcd.raised(CORRUPT):
            yield Objection(
                f"{cluster.name_of(member)}'s database has {advice.fullness(cluster, member)}, so "
                "the next write would raise NOSPACE again.\nThis makes room, and disarms it:",
                advice.SHRINK,
            )
            return


def _is_not_the_cure(case: AlarmCase) -> Remarks:
    cluster, leaving = case.cluster, case.patient
    if not leaving:
        yield from _of_present_members(case)
        return
    is_accused = Alarm(leaving.id, CORRUPT) in cluster.etcd.alarms
    if not is_accused and not leaving.answers:
        # Nothing ties a dead member to the alarm, so its removal is no better than `alarm disarm`.
        yield from _disarms_too_soon(case)
        return
    differs = leaving.id not in case.digests or len(set(case.digests.values())) > 1
    if not differs and not is_accused:
        yield from _corrupt(case)
        return
    for alarm in cluster.etcd.raised(CORRUPT):
        accused = cluster.etcd.member(alarm.member_id)
        if accused and accused != leaving and accused.id not in case.digests:
            yield replace(advice.about_alarm(cluster, alarm), acceptable=True)


def _snapshot(case: AlarmCase) -> Remarks:
    if any(not step.member for step in case.plan.having(Action.SNAPSHOT)):
        yield Objection(
            "no host of a sound member can keep a snapshot: that needs SSH, and free space of "
            "twice the database.\nMend that, or take a snapshot yourself and add --no-snapshot."
        )


AlarmGuards = dict[str, tuple[Callable[[AlarmCase], Remarks], ...]]
_EITHER: AlarmGuards = {
    "split-brain": (standing.split_brain,),
    "quorum": (_quorum,),
    "locked": (_locked,),
    "data-mismatch": (_data_mismatch,),
}
DISARM_GUARDS = _EITHER | {"alarm": (_disarms_too_soon,), "database-size": (_database_size,)}
CURE_GUARDS = _EITHER | {
    "alarm": (_is_not_the_cure,),
    "snapshot": (_snapshot,),
    "managed-cluster": (lambda case: iter(advice.about_managers(case.cluster)),),
}
