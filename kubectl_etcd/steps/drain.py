"""Evicting the pods of a node that leaves."""

from collections.abc import Collection

from kubectl_etcd.core.model.intent import Departure
from kubectl_etcd.engine.control import Control
from kubectl_etcd.kube import drain as kubectl
from kubectl_etcd.kube.api import Api
from kubectl_etcd.observe.observer import Observer

# Between slices of a drain, the plugin looks whether the node is still alive.
DRAIN_SLICE_SECONDS = 15


def drain(
    old: Departure, control: Control, observer: Observer, api: Api, accepted: Collection[str]
) -> None:
    def drained() -> bool:
        node, is_alive = observer.cluster.node(old.node_uid), observer.cluster.is_alive(old)
        if not node or not (is_alive or node.is_up or observer.seen.departing_host(old)):
            return True
        waiting = kubectl.drain(
            api,
            node.name,
            max(1, int(min(DRAIN_SLICE_SECONDS, control.timeout))),
            lose_data="drain-data" in accepted,
            ignore_budgets="disruption-budget" in accepted,
            # Without its member a kubelet may have no API, and would never report a pod gone.
            wait=is_alive and node.ready,
        )
        if waiting:
            control.note(waiting)
            observer.look()
        return not waiting

    control.wait(f"the drain of {old.name}", drained)
