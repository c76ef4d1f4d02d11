"""status."""

import time
from collections.abc import Generator

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.operations.options import Access
from kubectl_etcd.operations.session import Session

# The cluster, and the way by which each member answered.
Report = tuple[Cluster, dict[int, str]]
WATCH_SECONDS = 2


def status(access: Access) -> Report:
    with Session(access, for_change=False) as session:
        return _report(session)


def watch(access: Access) -> Generator[Report | Failure, None, None]:
    """Only the first look can end it: later, an outage is just what is being watched for."""
    with Session(access, for_change=False) as session:
        yield _report(session)
        while True:
            time.sleep(WATCH_SECONDS)
            try:
                yield _report(session)
            except Failure as failure:
                yield failure


def _report(session: Session) -> Report:
    cluster = session.observe()
    routes = session.survivors.routes | session.events_survivors.routes
    return cluster, {member: str(way) for member, (way, _) in routes.items()}
