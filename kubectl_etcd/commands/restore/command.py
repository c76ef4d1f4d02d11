"""Finds the hosts and the data, and has the engine restore or recover."""

from dataclasses import replace
from functools import partial

from kubectl_etcd.commands.restore.change import Restore
from kubectl_etcd.commands.restore.observer import RestoreObserver
from kubectl_etcd.commands.restore.plan import Backup, RestoreCase
from kubectl_etcd.connect.access import Access, HostAccess
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.model.backups import Place, Summary
from kubectl_etcd.core.model.restore_observation import RestoreObservation
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.core.words import command
from kubectl_etcd.engine import host_locks, lock
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.engine.start import engine_for
from kubectl_etcd.hosts.connector import check_destination
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node.snapshot_files import SnapshotFile, file_at
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.store import Stored


def restore(access: Access, options: Options, place: Place, reporter: Reporter) -> str:
    words = ("snapshot", "restore", str(place), *options.words)
    # A damaged file should not wait for the cluster.
    summary = None if place.host else file_at(place, None).summary()
    with _connect(access) as connections, engine_for(connections, options, reporter) as engine:
        clusters = ClusterObserver(connections, for_change=False, thorough=True)
        file = file_at(place, connections.ssh)
        summary = summary or file.summary()
        observer = RestoreObserver(clusters)
        observer.note_snapshot(summary.members)
        if place.host and not observer.has_leads:
            observer.begin_at(place.host)
        # Without a CA to tell by, another cluster's snapshot would lead to that cluster's hosts.
        if observer.knows_its_cluster and not observer.has_leads:
            observer.hear_of(summary.members)
        observation = _first_look(clusters, observer, reporter)
        backup = Backup(place, summary, _is_ours(connections.maybe_api, observation, file, summary))
        if backup.is_ours and not observation.views:
            observer.hear_of(summary.members)
            observation = observer.observe()
        make = partial(RestoreCase, backup=backup)
        return engine.run(Restore(connections, observer, options, make, observation, file, *words))


def recover(access: Access, options: Options, destination: str, reporter: Reporter) -> str:
    words = ("recover", "--from", destination, *options.words)
    check_destination(destination)
    with _connect(access) as connections, engine_for(connections, options, reporter) as engine:
        clusters = ClusterObserver(connections, for_change=False, thorough=True)
        observer = RestoreObserver(clusters)
        address = observer.begin_at(destination)

        def case(seen: RestoreObservation) -> RestoreCase:
            if survivor := next((host for host in seen.hosts if address in host.addresses), None):
                return RestoreCase(seen, survivor=survivor)
            raise Refused.by("host-access", seen.failures[address].message)

        first = case(_first_look(clusters, observer, reporter))
        if finished := _finished_recovery(clusters.stored, first):
            return finished
        return engine.run(
            Restore(connections, observer, options, case, first.observation, None, *words)
        )


def _connect(access: Access) -> Connections:
    if access.host_access is HostAccess.AUTO:
        access = replace(access, host_access=HostAccess.SSH)
    return Connections(access, for_change=False)


def _first_look(
    clusters: ClusterObserver, observer: RestoreObserver, reporter: Reporter
) -> RestoreObservation:
    observation = observer.observe()
    if observation.lock_holder:
        lock.outlast_dead_holder(clusters.connections.etcd, clusters.stored.lock, reporter)
        observation = observer.observe()
    hosts = [observer.host(host) for host in observation.own_hosts]
    if not host_locks.any_is_locked(hosts):
        return observation
    if holder := host_locks.live_holder(hosts, reporter):
        return replace(observation, lock_holder=observation.lock_holder or holder)
    return observer.observe()  # as its lock ended, each host has started what was stopped


def _is_ours(
    api: Api | None, observation: RestoreObservation, file: SnapshotFile, summary: Summary
) -> bool:
    hosts = observation.own_hosts
    if authorities := list(filter(None, (*(host.ca for host in hosts), api.ca if api else b""))):
        return file.names_any(authorities)
    return any(host.runs(member) for host in hosts for member in summary.members)


def _finished_recovery(stored: Stored, case: RestoreCase) -> str | None:
    assert case.survivor is not None
    view = case.observation.view_from(case.survivor)
    if case.survivor.marker or not view or not view.has_quorum or len(view.members) > 1:
        return None
    for record in stored.operations:
        if record.words[0] == "recover" and record.prior_members == (view.members[0].id,):
            return (
                f"Nothing to do: the cluster was recovered from {case.survivor.name} at "
                f"{record.started_at:%Y-%m-%d %H:%M} UTC. `{command('status')}` shows what is left."
            )
    return None
