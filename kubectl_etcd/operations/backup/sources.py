"""A member's snapshot as a stream."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.hosts import HostFailure
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.snapshots import installation_at, snapshot_bytes
from kubectl_etcd.core.verdicts import Refused
from kubectl_etcd.core.words import size
from kubectl_etcd.kubeadm import snapshots
from kubectl_etcd.operations.backup.files import CHUNK
from kubectl_etcd.operations.routes import GrpcRoute
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.support import process

CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Stream:
    chunks: Iterator[bytes]
    cut: Callable[[], object]
    # How long it may be silent.
    patience: float


@contextlib.contextmanager
def stream_of(
    session: Session, cluster: Cluster, member: Member, timeout: float
) -> Iterator[Stream]:
    route, url = session.survivors.routes[member.id]
    if isinstance(route, GrpcRoute):
        with contextlib.closing(route.client(url, CONNECT_SECONDS)) as client:
            yield Stream(client.snapshot(), client.close, min(timeout, 60))
        return
    # etcdctl writes only to a file, and its container has no program that could send one.
    seat, surveyor = cluster.seat_of(member), Surveyor(session, pods=True)
    survey = surveyor.survey_one(cluster, seat)
    facts, report = survey.seat_host(seat), survey.report(seat.address)
    if not facts or not cluster.config:
        why = report.message if isinstance(report, HostFailure) else "it is another machine."
        raise Refused.by(
            "host-access",
            f"with only a kubeconfig, the snapshot passes through {seat.name}'s host: {why}\n"
            "Mend that, or give --pki-dir.",
        )
    if facts.free_bytes < snapshot_bytes(survey):
        free, needed = size(facts.free_bytes), size(snapshot_bytes(survey))
        message = f"{seat.name} has {free} free, and needs {needed}.\nMake room, or give --pki-dir."
        raise Refused.by("snapshot", message)
    host = surveyor.host(seat.address, facts)
    variables = snapshots.variables(installation_at(survey, seat), url, timeout)
    with host.streaming(snapshots.SEND, timeout, **variables) as child:

        def chunks() -> Iterator[bytes]:
            assert child.stdout is not None
            while chunk := child.stdout.read(CHUNK):
                yield chunk
            host.output(process.finish(child, CONNECT_SECONDS))

        yield Stream(chunks(), child.terminate, timeout)
