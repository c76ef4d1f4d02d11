"""snapshot restore and recover: look, judge, ask, lock, and look again."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from kubectl_etcd.core.backups import Place, Summary
from kubectl_etcd.core.guards import judge_by
from kubectl_etcd.core.guards.rescuing import RESCUE_GUARDS
from kubectl_etcd.core.probes import assemble
from kubectl_etcd.core.rescue.plan import Backup, Rescue, cautions_about, plan_rescue
from kubectl_etcd.core.rescue.scene import Scene
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.core.words import command, listed
from kubectl_etcd.hosts.connector import check_destination
from kubectl_etcd.operations import host_locks, lock
from kubectl_etcd.operations.backup.files import SnapshotFile, file_at
from kubectl_etcd.operations.consent import DRY_RUN, seek_consent
from kubectl_etcd.operations.options import Access, Conduct, HostAccess
from kubectl_etcd.operations.reporter import Proposal, Reporter
from kubectl_etcd.operations.rescue.scout import Scout
from kubectl_etcd.operations.rescue.steps import Steps
from kubectl_etcd.operations.session import Session


def restore(access: Access, conduct: Conduct, place: Place, reporter: Reporter) -> str:
    words = ("snapshot", "restore", str(place), *conduct.words)
    # A damaged file should not wait for the cluster.
    summary = None if place.host else file_at(place, None).summary()
    with _session(access) as session:
        file = file_at(place, session.connector)
        summary = summary or file.summary()
        scout = Scout(session)
        scout.note_snapshot(summary.members)
        if place.host and not scout.has_leads:
            scout.begin_at(place.host)
        # Without a CA to tell by, another cluster's snapshot would lead to that cluster's hosts.
        if scout.knows_its_cluster and not scout.has_leads:
            scout.hear_of(summary.members)
        scene = _first_look(session, scout, reporter)
        backup = Backup(place, summary, _is_ours(session, scene, file, summary))
        if backup.is_ours and not scene.views:
            scout.hear_of(summary.members)
            scene = scout.survey()
        job = _Job(session, scout, conduct, reporter, words, file)
        return job.carry_out(scene, lambda seen: Rescue(seen, backup=backup), "Restore {} in")


def recover(access: Access, conduct: Conduct, destination: str, reporter: Reporter) -> str:
    words = ("recover", "--from", destination, *conduct.words)
    check_destination(destination)
    with _session(access) as session:
        scout = Scout(session)
        address = scout.begin_at(destination)

        def rescue(seen: Scene) -> Rescue:
            if survivor := next((host for host in seen.hosts if address in host.addresses), None):
                return Rescue(seen, survivor=survivor)
            raise Refused.by("host-access", seen.failures[address].message)

        first = rescue(_first_look(session, scout, reporter))
        if finished := _finished_recovery(session, first):
            return finished
        job = _Job(session, scout, conduct, reporter, words, None)
        return job.carry_out(first.scene, rescue, "Make {} the only member of")


def _session(access: Access) -> Session:
    if access.host_access is HostAccess.AUTO:
        access = replace(access, host_access=HostAccess.SSH)
    return Session(access, for_change=False, thorough=True)


def _first_look(session: Session, scout: Scout, reporter: Reporter) -> Scene:
    scene = scout.survey()
    if scene.lock_holder:
        lock.outlast_dead_holder(session, reporter)
        scene = scout.survey()
    holder = host_locks.live_holder([scout.host(host) for host in scene.own_hosts], reporter)
    return replace(scene, lock_holder=scene.lock_holder or holder)


def _is_ours(session: Session, scene: Scene, file: SnapshotFile, summary: Summary) -> bool:
    hosts, api = scene.own_hosts, session.maybe_api
    if authorities := list(filter(None, (*(host.ca for host in hosts), api.ca if api else b""))):
        return file.names_any(authorities)
    return any(host.runs(member) for host in hosts for member in summary.members)


def _finished_recovery(session: Session, rescue: Rescue) -> str | None:
    assert rescue.survivor is not None
    view = rescue.scene.view_from(rescue.survivor)
    if rescue.survivor.ticket or not view or not view.has_quorum or len(view.members) > 1:
        return None
    for record in session.stored.operations:
        if record.words[0] == "recover" and record.prior_members == (view.members[0].id,):
            return (
                f"Nothing to do: the cluster was recovered from {rescue.survivor.name} at "
                f"{record.started_at:%Y-%m-%d %H:%M} UTC. `{command('status')}` shows what is left."
            )
    return None


class _Job:
    def __init__(
        self,
        session: Session,
        scout: Scout,
        conduct: Conduct,
        reporter: Reporter,
        words: tuple[str, ...],
        file: SnapshotFile | None,
    ) -> None:
        self._session, self._scout, self._conduct = session, scout, conduct
        self._reporter, self._words, self._file = reporter, words, file

    def carry_out(self, scene: Scene, make: Callable[[Scene], Rescue], question: str) -> str:
        session, scout, reporter = self._session, self._scout, self._reporter
        first = make(scene)
        agreed, names = self._propose(first), listed(host.name for host in first.keepers)
        if not seek_consent(session, reporter, self._conduct, agreed, question.format(names)):
            return DRY_RUN
        hosts = {host.address: scout.host(host) for host in (*first.keepers, *first.fenced)}
        with (
            host_locks.held(session, hosts, self._words, reporter) as locks,
            contextlib.ExitStack() as in_etcd,
        ):
            rescue = make(scout.survey())
            if refusals((proposal := self._propose(rescue)).verdicts):
                raise Refused(proposal.verdicts)
            if _course(proposal) != _course(agreed) or rescue.unfenced != first.unfenced:
                raise Refused.by(
                    "locked", "the cluster changed after the plan was made. Run this again."
                )
            etcd = assemble(rescue.scene.own_probes)
            if etcd and etcd.is_available and not etcd.alarms and not rescue.begun:
                # Other changes know only this lock, and can run until etcd stops.
                in_etcd.enter_context(lock.held(session, self._words))
            steps = Steps(session, scout, self._conduct, reporter, rescue, locks, self._file)
            return steps.perform(proposal.plan, self._words, before_halt=in_etcd.close)

    def _propose(self, rescue: Rescue) -> Proposal:
        verdicts = judge_by(RESCUE_GUARDS, rescue, self._conduct.accepted)
        return Proposal(plan_rescue(rescue), verdicts, tuple(cautions_about(rescue)))


def _course(proposal: Proposal) -> list[str]:
    return [step.text for step in proposal.plan.steps]
