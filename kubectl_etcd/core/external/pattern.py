"""Which member a new one is modelled on, and whether it joins the events cluster too."""

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Arrival
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.observation import Observation


def pattern_for(
    observation: Observation, new: Arrival, *, is_events: bool = False
) -> tuple[ControlPlaneNode, HostFacts] | None:
    """The healthy member that a new one is modelled on: for choice, one with the CA's key."""
    donors = [
        (cp_node, facts)
        for cp_node in observation.cluster.cp_nodes
        if cp_node.is_healthy_voter and cp_node.address != new.address
        if (facts := observation.proved_host(cp_node))
        and (own := facts.installation(is_events=is_events))
        if own.is_understood
    ]
    return max(donors, key=lambda donor: donor[1].has_etcd_ca_key, default=None)


def joins_events(cluster: Cluster) -> bool:
    """An events cluster on hosts of its own is not a new member's business."""
    events = cluster.events.members if cluster.events else ()
    hosts = {address for member in cluster.etcd.members for address in member.all_addresses}
    return any(hosts & set(member.all_addresses) for member in events)
