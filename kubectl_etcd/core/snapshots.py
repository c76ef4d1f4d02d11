"""Where the snapshot before a change is kept."""

from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.nodes import ETCD, StaticPod
from kubectl_etcd.core.model.observation import Observation

SNAPSHOT_HEADROOM = 256 * 1024**2


def snapshot_bytes(observation: Observation) -> int:
    """Free space that a host needs. etcd may share the disk, and must be able to grow."""
    largest = max((member.db_size or 0 for member in observation.cluster.etcd.members), default=0)
    return 2 * largest + SNAPSHOT_HEADROOM


def snapshot_keeper(
    observation: Observation, intent: Intent, but: str = ""
) -> ControlPlaneNode | None:
    def has_room(cp_node: ControlPlaneNode) -> bool:
        facts = observation.proved_host(cp_node)
        return bool(facts and facts.free_bytes >= snapshot_bytes(observation))

    def cost(cp_node: ControlPlaneNode) -> tuple[bool, bool]:
        assert cp_node.member is not None
        return intent.is_leaving(
            cp_node.member
        ), cp_node.member.id == observation.cluster.etcd.leader

    cp_nodes = [s for s in observation.cluster.cp_nodes if s.is_healthy_voter and s.address != but]
    return min(filter(has_room, cp_nodes), key=cost, default=None)


def installation_at(observation: Observation, cp_node: ControlPlaneNode) -> Installation:
    """Of a stacked member's, only the data folder is read from its host."""
    config = observation.cluster.config
    assert config is not None
    if found := observation.installation_on(cp_node):
        return found
    facts, node = observation.proved_host(cp_node), cp_node.node
    data_dir = (facts and facts.data_dir) or (node and node.data_dir) or config.data_dir
    flags = {"data-dir": (data_dir,), "trusted-ca-file": (f"{config.pki_dir}/etcd/ca.crt",)}
    return Installation("", StaticPod(ETCD, flags, mounts={data_dir: data_dir}))
