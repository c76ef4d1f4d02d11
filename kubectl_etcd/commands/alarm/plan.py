"""The plan of `alarm disarm`."""

from collections.abc import Sequence

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import Alarm
from kubectl_etcd.core.model.plan import Done, Plan
from kubectl_etcd.core.model.steps import Disarm


def plan_disarm(cluster: Cluster, alarms: Sequence[Alarm], done: Done = ()) -> Plan:
    return Plan((Disarm.of(cluster, alarms),)).without(done)
