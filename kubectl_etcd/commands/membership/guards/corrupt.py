"""Guards on the way out of CORRUPT."""

from dataclasses import replace

from kubectl_etcd.core import advice
from kubectl_etcd.core.model.members import CORRUPT, Alarm
from kubectl_etcd.core.model.steps import SaveSnapshot
from kubectl_etcd.core.safety.alarm_guards import (
    ALARM_GUARDS,
    AlarmCase,
    corrupt,
    disarms_too_soon,
    of_present_members,
)
from kubectl_etcd.core.safety.case import Remarks
from kubectl_etcd.core.safety.judge import Guards
from kubectl_etcd.core.safety.verdicts import Objection


def _is_not_the_cure(case: AlarmCase) -> Remarks:
    cluster, leaving = case.cluster, case.corrupt_member
    if case.has_removed:
        return  # it was judged before that, and `data-mismatch` judges those that stay
    if not leaving:
        yield from of_present_members(case)
        return
    is_accused = Alarm(leaving.id, CORRUPT) in cluster.etcd.alarms
    if not is_accused and not leaving.answers:
        # Nothing ties a dead member to the alarm, so its removal is no better than `alarm disarm`.
        yield from disarms_too_soon(case)
        return
    differs = leaving.id not in case.digests or len(set(case.digests.values())) > 1
    if not differs and not is_accused:
        yield from corrupt(case)
        return
    for alarm in cluster.etcd.raised(CORRUPT):
        accused = cluster.etcd.member(alarm.member_id)
        if accused and accused != leaving and accused.id not in case.digests:
            yield replace(advice.about_alarm(cluster, alarm), acceptable=True)


def _snapshot(case: AlarmCase) -> Remarks:
    if any(not step.member for step in case.plan.having(SaveSnapshot)):
        yield Objection(
            "no host of a sound member can keep a snapshot: that needs SSH, and free space of "
            "twice the database.\nFix that, or take a snapshot yourself and add --no-snapshot."
        )


CURE_GUARDS: Guards[AlarmCase] = {
    **ALARM_GUARDS,
    "alarm": (_is_not_the_cure,),
    "snapshot": (_snapshot,),
    "managed-cluster": (lambda case: iter(advice.about_managers(case.cluster)),),
}
