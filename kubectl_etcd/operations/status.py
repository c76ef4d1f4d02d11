"""status."""

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.operations.options import Access
from kubectl_etcd.operations.session import Session


def status(access: Access) -> tuple[Cluster, dict[int, str]]:
    """The cluster, and the way by which each member answered."""
    with Session(access, for_change=False) as session:
        cluster = session.observe()
        routes = session.survivors.routes | session.events_survivors.routes
        return cluster, {member: str(way) for member, (way, _) in routes.items()}
