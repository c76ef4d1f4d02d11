"""snapshot save and snapshot status."""

import contextlib

from kubectl_etcd.commands.snapshot.sources import Stream, stream_of
from kubectl_etcd.connect.access import Access
from kubectl_etcd.connect.connections import Connections, inventory_of
from kubectl_etcd.connect.etcd import EtcdConnection
from kubectl_etcd.core import advice
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.backups import Place, Summary, best_source, cautions_about_source
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.plan import Plan, State
from kubectl_etcd.core.model.steps import SaveSnapshot
from kubectl_etcd.core.safety.verdicts import Objection, Refused, refusals, verdicts_from
from kubectl_etcd.core.snapshots import SNAPSHOT_HEADROOM
from kubectl_etcd.core.words import size
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Proposal, Reporter
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.etcd.snapshot_file import Damaged, Hash
from kubectl_etcd.hosts.connector import Connector, check_destination
from kubectl_etcd.node.snapshot_files import SnapshotFile, file_at
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.support.threads import watchdog


def status(access: Access, place: Place) -> Summary:
    if not place.host or not access.allows_ssh:
        return file_at(place, None).summary()
    connector = Connector(access.ssh_config, access.ssh_user, inventory_of(access))
    with contextlib.closing(connector):
        return file_at(place, connector).summary()


def save(access: Access, options: Options, place: Place, reporter: Reporter) -> str:
    if place.host:
        check_destination(place.host)
    else:
        file_at(place, None).free_bytes()  # a wrong path should not wait for the cluster
    with Connections(access, for_change=False) as connections:
        file = file_at(place, connections.ssh)
        clusters = ClusterObserver(connections, for_change=False, thorough=True)
        cluster = clusters.observe()
        source = _source(connections.etcd, cluster)
        proposal = _propose(cluster, source, file)
        reporter.propose(proposal)
        if refusals(proposal.verdicts):
            raise Refused(proposal.verdicts)
        if options.dry_run:
            return "This was a dry run: nothing was written."
        (step,) = proposal.plan.steps
        reporter.begin(step, 1, 1)
        if source.is_healthy_voter:
            # It answers only when it has all that was acknowledged until now.
            connections.etcd.through(source.id, lambda client: client.members())
        with stream_of(clusters, cluster, source, options.timeout) as stream:
            verified = _copy(stream, file, source.db_size or 0, reporter)
        summary = file.summary(verified)
        reporter.end(step)
        return f"Saved and verified {place}: revision {summary.revision}, {size(summary.size)}."


def _source(etcd: EtcdConnection, cluster: Cluster) -> Member:
    applied = {}
    for member_id in etcd.routes:
        with contextlib.suppress(EtcdError):
            applied[member_id] = etcd.through(member_id, lambda c: c.status()).applied
    if not (source := best_source(cluster, applied)):
        objection = advice.without_quorum(cluster)
        raise Refused.by("quorum", f"no member answers, and {objection.message}", objection.fix)
    return source


def _propose(cluster: Cluster, source: Member, file: SnapshotFile) -> Proposal:
    text = f"Save {cluster.name_of(source)}'s data as {file.place}"
    step = SaveSnapshot(text, State.of(cluster), source)
    headroom = SNAPSHOT_HEADROOM if file.place.host else 0  # there, etcd may share the disk
    free, needed = file.free_bytes(), (source.db_size or 0) + headroom
    full = Objection(f"{file.place} needs {size(needed)}, and {size(free)} are free.\nMake room.")
    verdicts = verdicts_from(
        {
            "split-brain": advice.about_wrong_etcd(cluster),
            "snapshot": full if free < needed else None,
        }
    )
    return Proposal(Plan((step,)), verdicts, tuple(cautions_about_source(cluster, source)))


def _copy(stream: Stream, file: SnapshotFile, whole: int, reporter: Reporter) -> tuple[int, str]:
    digest = Hash()
    try:
        with file.writing() as write:
            with watchdog(stream.patience, stream.cut) as feed:
                for chunk in stream.chunks:
                    digest.update(chunk)
                    write(chunk)
                    feed()
                    reporter.measure(digest.size, whole)
            sha256 = digest.verified()
    except TimeoutError:
        cause = f"nothing arrived for {stream.patience:g} s"
    except Damaged as damage:
        cause = f"what arrived {damage}"
    except EtcdError as error:
        cause = f"etcd broke off ({error})"
    else:
        return digest.size, sha256
    raise Failure(f"No snapshot was saved, and {file.place} is as it was: {cause}.")
