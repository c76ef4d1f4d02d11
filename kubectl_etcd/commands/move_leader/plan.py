"""The plan of `move-leader`."""

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.plan import Plan
from kubectl_etcd.core.model.steps import MoveLeader


def plan_handover(cluster: Cluster, to: Member) -> Plan:
    return Plan(() if to.id == cluster.etcd.leader else (MoveLeader.within(cluster, to),))
