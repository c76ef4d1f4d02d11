"""Guards that the commands which work under an alarm share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kubectl_etcd.core import advice
from kubectl_etcd.core.model.members import CORRUPT, Member
from kubectl_etcd.core.safety import cluster_guards
from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.health import Digest
from kubectl_etcd.core.safety.judge import Guards
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import counted


@dataclass(frozen=True)
class UpkeepCase(Case):
    began_under_alarm: bool


def locked(case: UpkeepCase) -> Remarks:
    """An alarm may be what holds an unfinished operation up."""
    if case.cluster.lock_holder or not (case.began_under_alarm or case.cluster.etcd.alarms):
        yield from cluster_guards.locked(case)


def corrupt(case: Case) -> Remarks:
    for alarm in case.cluster.etcd.raised(CORRUPT):
        yield advice.about_alarm(case.cluster, alarm)


@dataclass(frozen=True)
class AlarmCase(UpkeepCase):
    # Of the healthy voters, and under CORRUPT only.
    digests: Mapping[int, Digest]
    # The member that is removed before CORRUPT is disarmed.
    corrupt_member: Member | None = None
    # This run has removed it.
    has_removed: bool = False


def _data_mismatch(case: AlarmCase) -> Remarks:
    """The alarm may name the wrong member: a leader whose own data is bad blames its followers."""
    cluster = case.cluster
    if not cluster.etcd.raised(CORRUPT) or not cluster.quorum.holds:
        return
    staying = [m for m in cluster.etcd.voters if m != case.corrupt_member and m.id in case.digests]
    if len({case.digests[member.id] for member in staying}) > 1:
        yield from filter(None, [advice.about_digests(cluster, case.digests)])
    elif len(staying) < cluster.quorum.needed:
        yield Objection(
            f"only {counted(len(staying), 'voter')} of {cluster.quorum.voters} can vouch for the "
            f"data that would stay, and {cluster.quorum.needed} are needed.\n"
            "Bring the others back, or go back to a snapshot:",
            advice.RESTORE,
        )


def disarms_too_soon(case: AlarmCase) -> Remarks:
    agree = _hashes_agree(case)
    yield from (replace(objection, acceptable=agree) for objection in of_present_members(case))


def _hashes_agree(case: AlarmCase) -> bool:
    has_all = all(voter.id in case.digests for voter in case.cluster.etcd.voters if voter.answers)
    return has_all and len(set(case.digests.values())) == 1


def of_present_members(case: Case) -> list[Objection]:
    etcd = case.cluster.etcd
    standing_ones = (alarm for alarm in etcd.raised(CORRUPT) if etcd.member(alarm.member_id))
    return [advice.about_alarm(case.cluster, alarm) for alarm in standing_ones]


ALARM_GUARDS: Guards[AlarmCase] = {
    "split-brain": (cluster_guards.split_brain,),
    "locked": (locked,),
    "data-mismatch": (_data_mismatch,),
}
