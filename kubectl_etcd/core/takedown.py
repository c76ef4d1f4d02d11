"""Whether a node could be switched off now, for a reboot or a repair."""

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.nodes import CALLERS_KUBECONFIG
from kubectl_etcd.core.quorum import Quorum
from kubectl_etcd.core.words import listed


def hindrances(cluster: Cluster, seat: Seat) -> list[str]:
    """Empty if it could."""
    now, found = cluster.quorum, []
    after = Quorum(now.voters, now.healthy - seat.is_healthy_voter)
    is_dead = not seat.member or seat.member.is_dead or seat.member.is_learner
    if not now.holds and seat.member:
        found.append("there is no quorum now")
    elif not after.holds and not is_dead:
        found.append(f"{after.healthy} of {now.voters} voters would be left; {now.needed} needed")
    events = cluster.of_events
    twin = next((s for s in events.seats if s.address == seat.address), None) if events else None
    if (
        events
        and twin
        and twin.is_healthy_voter
        and not found
        and not events.quorum.fault_tolerance
    ):
        found.append("the events cluster would lose its quorum")
    if seat.serves_api and sum(other.serves_api for other in cluster.seats) == 1:
        found.append("it has the only ready API server")
    named_by = (reference.source for reference in cluster.references_to(seat.all_addresses))
    pinned = [source for source in named_by if source != CALLERS_KUBECONFIG]
    if pinned and seat.serves_api:
        found.append(f"it is named by {listed(pinned)}")
    return found
