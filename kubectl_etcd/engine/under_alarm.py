"""What the changes that end with disarming an alarm have in common."""

from contextlib import AbstractContextManager

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.safety.alarm_guards import AlarmCase
from kubectl_etcd.core.safety.case import intent_to_keep_members
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.engine import host_locks
from kubectl_etcd.engine.change import Change
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.digests import latest_digests
from kubectl_etcd.observe.observer import Observer


class UnderAlarm(Change[AlarmCase]):
    def __init__(self, clusters: ClusterObserver, cluster: Cluster, *words: str) -> None:
        super().__init__(*words)
        self.connections, self.observer = clusters.connections, Observer(clusters, cluster)
        self.observer.focus = Observation
        self.intent = intent_to_keep_members(cluster, *words)
        self.raised = cluster.etcd.alarms
        self.digests = latest_digests(self.connections.etcd, cluster.etcd)

    def observe(self) -> None:
        self.digests = latest_digests(self.connections.etcd, self.observer.look().cluster.etcd)

    def lock(self, reporter: Reporter) -> AbstractContextManager[Held]:
        cluster = self.observer.cluster
        return host_locks.wherever_possible(self.connections, cluster, self.words, reporter)

    def start(self, control: Control) -> None:
        if self.observer.cluster.etcd.alarms != self.raised:
            raise Refused.by(
                "locked", "the alarms changed after the plan was made. Run this again."
            )
