"""Guards on `alarm disarm`."""

from kubectl_etcd.core import advice
from kubectl_etcd.core.model.members import CORRUPT, NOSPACE
from kubectl_etcd.core.safety.alarm_guards import ALARM_GUARDS, AlarmCase, disarms_too_soon
from kubectl_etcd.core.safety.case import Remarks
from kubectl_etcd.core.safety.judge import Guards
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection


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


DISARM_GUARDS: Guards[AlarmCase] = {
    **ALARM_GUARDS,
    "alarm": (disarms_too_soon,),
    "database-size": (_database_size,),
}
