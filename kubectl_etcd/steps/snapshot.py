"""The snapshot before a change."""

from kubectl_etcd.core.model.steps import SaveSnapshot
from kubectl_etcd.core.snapshots import installation_at
from kubectl_etcd.engine.control import Control
from kubectl_etcd.node import snapshots
from kubectl_etcd.observe.observer import Observer


def save(step: SaveSnapshot, control: Control, observer: Observer) -> None:
    assert step.member is not None
    observation = observer.seen
    cp_node = observation.cluster.cp_node_of(step.member)
    facts = observation.proved_host(cp_node)
    assert facts is not None
    host, own = observer.host(cp_node.address, facts), installation_at(observation, cp_node)
    url = step.member.client_urls[0]
    path = snapshots.save(host, own, url, observation.cluster.now, control.timeout)
    control.note(f"saved and verified {cp_node.name}:{path}")
