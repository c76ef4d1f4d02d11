"""Disarming alarms, and seeing that they stay away."""

import time

from kubectl_etcd.core import advice
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.members import NOSPACE
from kubectl_etcd.core.model.steps import Disarm
from kubectl_etcd.engine import records
from kubectl_etcd.engine.control import Control
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.members import Members

# A member raises NOSPACE just after it has applied the write that did not fit.
RELAPSE_SECONDS = 0.5


def disarm(step: Disarm, control: Control, members: Members, observer: Observer) -> None:
    members = members.on(is_events=step.is_events)
    control.lock.check()
    members.connection.any(lambda client: client.disarm(step.alarms))
    if any(alarm not in step.alarms for alarm in members.cluster.etcd.alarms):
        return  # the other alarm stands in the way of any write
    failure = None
    try:
        records.try_a_write(members.connection)
    except EtcdError as error:
        failure = error
    time.sleep(RELAPSE_SECONDS)
    cluster = members.part_of(observer.cluster_now())
    if cluster.etcd.raised(NOSPACE):
        largest = max(cluster.etcd.members, key=lambda member: member.db_size or 0)
        raise Failure(
            f"NOSPACE is back: {cluster.name_of(largest)}'s database has "
            f"{advice.fullness(cluster, largest)}. Delete objects, which still works, and run "
            f"`{advice.SHRINK}`; or raise --quota-backend-bytes for each member."
        )
    if failure or cluster.etcd.alarms:
        raise Failure(f"The alarm was disarmed, but {failure or 'an alarm is raised again'}.")
