"""What the plugin writes to etcd, other than the lock."""

from operator import methodcaller

from kubectl_etcd.connect.etcd import EtcdConnection
from kubectl_etcd.core import strays
from kubectl_etcd.core.model import record
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.observe.store import OPERATIONS, PREFIX

FINISHED_KEPT = 10


class Record:
    """An operation's intent, which is in etcd from its first step that changes anything."""

    def __init__(self, etcd: EtcdConnection, intent: Intent, *, is_stored: bool) -> None:
        self._etcd, self.intent, self.is_stored = etcd, intent, is_stored

    def write(self, lock: Held, intent: Intent) -> None:
        lock.check()
        self.intent, self.is_stored = intent, True
        write(self._etcd, intent)

    def drop(self, lock: Held) -> None:
        lock.check()
        drop(self._etcd, self.intent)
        self.is_stored = False


def write(etcd: EtcdConnection, intent: Intent) -> None:
    etcd.any(lambda client: client.put(OPERATIONS + intent.id, record.encode(intent)))


def drop(etcd: EtcdConnection, intent: Intent) -> None:
    etcd.any(lambda client: client.delete(OPERATIONS + intent.id))


def try_a_write(etcd: EtcdConnection) -> None:
    etcd.any(lambda client: client.put(f"{PREFIX}trial", ""))
    etcd.any(lambda client: client.delete(f"{PREFIX}trial"))


def void(etcd: EtcdConnection) -> None:
    """Records and locks in restored data tell of members that are no more."""
    for entry in etcd.any(lambda client: client.get(PREFIX, prefix=True)):
        etcd.any(methodcaller("delete", entry.key))


def prune(etcd: EtcdConnection, cluster: Cluster) -> None:
    """Finished records tell a repeated command that it has nothing to do. A few are enough."""
    finished = sorted((i for i in cluster.operations if i.finished_at), key=lambda i: i.started_at)
    needed = [intent for intent, _ in strays.unerased(cluster)]
    for intent in finished[:-FINISHED_KEPT]:
        if intent not in needed:
            drop(etcd, intent)
