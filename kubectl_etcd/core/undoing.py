"""What taking back a join may touch."""

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFacts, sign_of_another_cluster
from kubectl_etcd.core.model.intent import Arrival, Departure, Intent, Stage
from kubectl_etcd.core.model.observation import Observation


def reason_to_spare(
    observation: Observation, intent: Intent, new: Arrival, facts: HostFacts
) -> str | None:
    """Days may pass before an abort, and the host may have been put to another use."""
    cluster = observation.cluster
    if sign := sign_of_another_cluster(facts, cluster.own_pins):
        return sign
    has_stacked_member = not intent.is_external and intent.newcomer(new, cluster.etcd)
    for node in () if has_stacked_member else cluster.nodes:
        if node.ready and not node.is_control_plane and {*node.addresses} & {*facts.addresses}:
            return f"it is the Ready Node {node.name} now"
    return None


def is_untouched(cluster: Cluster, intent: Intent) -> bool:
    """Whether all that is to leave is still there, and nothing has come."""

    def is_whole(old: Departure) -> bool:
        has_member = not old.member_id or cluster.etcd.member(old.member_id)
        has_node = not old.node_uid or cluster.node(old.node_uid)
        return bool(has_member and has_node and not old.is_stray)

    is_planned = all(new.stage is Stage.PLANNED for new in intent.arrivals)
    return is_planned and all(map(is_whole, intent.departures))
