"""The steps of a restore or a recovery. Until the first swap, any end is a rollback."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace
from functools import partial

from kubectl_etcd.core.backups import Place, Summary
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.guards.rescuing import has_quorum
from kubectl_etcd.core.members import CORRUPT, Etcd
from kubectl_etcd.core.plan import Action, Plan
from kubectl_etcd.core.probes import REVISION_LEAP, assemble
from kubectl_etcd.core.rescue.plan import Rescue, by_unique_name, conclusion, record_of
from kubectl_etcd.core.rescue.scene import MemberHost
from kubectl_etcd.core.verdicts import Objection, Refused
from kubectl_etcd.core.words import command, counted, listed
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.lock import LockedHost
from kubectl_etcd.kubeadm import member_host, staging, switchover
from kubectl_etcd.operations import store
from kubectl_etcd.operations.backup.files import HostFile, SnapshotFile
from kubectl_etcd.operations.history import operator
from kubectl_etcd.operations.host_locks import HostLocks
from kubectl_etcd.operations.options import Conduct
from kubectl_etcd.operations.reporter import Reporter
from kubectl_etcd.operations.rescue import api_servers
from kubectl_etcd.operations.rescue.scout import Scout
from kubectl_etcd.operations.sequence import Performers, perform_all
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.waiting import wait_for
from kubectl_etcd.support.process import TimedOut
from kubectl_etcd.support.threads import each, spawn

# The kubelet itself gives a pod four minutes to start.
START_SECONDS = 300
# For the other API servers once one serves, and for a balancer to notice.
STRAGGLER_SECONDS, BALANCER_SECONDS = 45, 15
POD_LOGS = "/var/log/pods/kube-system_etcd-*/etcd/*.log"


@dataclass
class Steps:
    session: Session
    scout: Scout
    conduct: Conduct
    reporter: Reporter
    rescue: Rescue
    locks: HostLocks
    file: SnapshotFile | None
    _is_past_return: bool = False
    _planes: Sequence[MemberHost] = ()

    def perform(self, plan: Plan, words: tuple[str, ...], before_halt: Callable[[], object]) -> str:
        rescue, self._is_past_return = self.rescue, bool(self.rescue.begun)
        self._on(rescue.keepers + rescue.fenced, switchover.arrange_rollback)
        perform: Performers = {
            Action.STAGE: lambda _: self._stage_backup(),
            Action.HALT: lambda _: self._halt(before_halt),
            Action.SALVAGE: lambda _: self._salvage(),
            Action.SALVAGE_EVENTS: lambda _: self._salvage_events(),
            Action.FENCE: lambda _: self._fence(),
            Action.SWAP: lambda _: self._swap(),
            Action.START: lambda _: self._start(words),
            Action.REPOINT_SERVERS: lambda _: self._restart_api_servers(),
            Action.AWAIT_API: lambda _: self._await_api(),
        }
        again = command(*words, *self.conduct.flags)
        perform_all(self.reporter, plan.steps, perform, again, self._state)
        return conclusion(rescue)

    def _state(self) -> str:
        if self._is_past_return:
            return "No data is deleted, but the cluster may be down until this is finished.\n"
        return "No data was changed, and each host starts again whatever was stopped.\n"

    def _on(
        self, members: Sequence[MemberHost], work: Callable[[LockedHost, MemberHost], object]
    ) -> None:
        """Waits for all, so that a failure leaves nothing running unseen."""
        self.locks.check()
        outcomes = [spawn(partial(work, self.locks.hosts[m.address], m)) for m in members]
        wait(outcomes)
        for outcome in outcomes:
            outcome.result()

    def _stage_backup(self) -> None:
        file, backup = self.file, self.rescue.backup
        assert file is not None
        assert backup is not None

        def stage(host: LockedHost, member: MemberHost) -> None:
            staging.prepare(host, member)
            file.send(host, staging.RECEIVE, self.conduct.timeout, work=staging.work_dir(member))
            self._stage(host, member, backup.summary)

        self._on(self.rescue.keepers, stage)

    def _stage(self, host: LockedHost, member: MemberHost, summary: Summary) -> None:
        cluster, ticket = by_unique_name(self.rescue.keepers), self.rescue.ticket
        name = next(name for name, other in cluster.items() if other == member)
        snapshot = (summary.sha256, summary.revision)
        staging.stage(host, name, cluster, ticket, snapshot, self.conduct.timeout)
        staged = member_host.contents_of(host, f"{staging.work_dir(member)}/new/member")
        least = max(self.rescue.highest_revision, summary.revision) + REVISION_LEAP
        if not staged or staged.revision < least:
            raise Failure(
                f"What etcdutl made on {member.name} is not at revision {least} or later."
            )
        self.reporter.note(f"{member.name}: staged at revision {staged.revision}")

    def _halt(self, before: Callable[[], object]) -> None:
        if self.rescue.survivor:
            self._on(self.rescue.keepers, staging.prepare)
        before()
        self._on(self.rescue.keepers, switchover.halt)

    def _salvage(self) -> None:
        (survivor,) = self.rescue.keepers
        host = self.locks.hosts[survivor.address]
        tail = staging.salvage(host, survivor, self.conduct.timeout)
        if tail and tail.record:
            self.reporter.note(f"kept the log's end too: {counted(tail.entries, 'write')} in doubt")
        elif tail:
            lost = counted(tail.entries, "write")
            self.reporter.warn(
                f"the end of {survivor.name}'s log is torn, so its last {lost} may be lost."
            )
        path = f"{staging.work_dir(survivor)}/snapshot.db"
        summary = HostFile(Place(path, survivor.name), host).summary()
        self.reporter.note(f"the copy has revision {summary.revision}")
        is_suspect = any(alarm.kind == CORRUPT for alarm in summary.alarms)
        if is_suspect and "alarm" not in self.conduct.accepted:
            raise Failure(
                f"{survivor.name}'s data is under CORRUPT. If you trust it, add --accept alarm."
            )
        self._stage(host, survivor, summary)
        # Members may have come back meanwhile, and what they acknowledge would be lost.
        scene = replace(self.rescue.scene, probes=self.scout.probe())
        if any(view.has_quorum for view in scene.views):
            halted = replace(survivor, contents=summary, runs_etcd=False)
            for objection in has_quorum(Rescue(scene, survivor=halted)):
                assert isinstance(objection, Objection)
                raise Refused.by("has-quorum", objection.message, objection.fix)

    def _salvage_events(self) -> None:
        (first, *others), seconds = self.rescue.events_keepers, self.conduct.timeout
        source, cluster = (
            self.locks.hosts[first.address],
            by_unique_name(self.rescue.events_keepers),
        )
        self._on([first, *others], staging.prepare)
        self._on([first, *others], switchover.halt)
        staging.salvage(source, first, seconds)
        file = HostFile(Place(f"{staging.work_dir(first)}/snapshot.db", first.name), source)
        summary = file.summary()
        ticket = replace(self.rescue.ticket, revision=summary.revision + REVISION_LEAP)
        self._on(
            others, lambda to, m: file.send(to, staging.RECEIVE, seconds, work=staging.work_dir(m))
        )
        for name, member in cluster.items():
            host, snapshot = self.locks.hosts[member.address], (summary.sha256, summary.revision)
            staging.stage(host, name, cluster, ticket, snapshot, seconds)

    def _fence(self) -> None:
        self._is_past_return = True
        self._on(self.rescue.fenced, partial(switchover.fence, ticket=self.rescue.ticket))

    def _swap(self) -> None:
        keepers, ticket = self.rescue.keepers, self.rescue.ticket
        self._is_past_return = True
        # First, since the main member's ticket says that all is in place.
        self._on(self.rescue.events_keepers, partial(switchover.swap, ticket=ticket))
        self._on(keepers, partial(switchover.swap, ticket=ticket))
        self.reporter.note(f"the old data is kept in {switchover.aside_dir(keepers[0], ticket)}")

    def _start(self, words: tuple[str, ...]) -> None:
        keepers, ticket = self.rescue.keepers, self.rescue.ticket
        self._on(keepers, switchover.start)
        ill = [host.name for host in keepers]

        def healthy() -> Etcd | None:
            probes = self.scout.probe(keepers)
            scene = replace(self.rescue.scene, probes=probes)
            found = ((host, scene.probe_at(host.addresses)) for host in keepers)
            ill[:] = [host.name for host, probe in found if not probe or not probe.passed_read]
            return None if ill else assemble(probes)

        try:
            etcd = wait_for("etcd", healthy, self.locks, min(START_SECONDS, self.conduct.timeout))
        except TimedOut:
            raise Failure(
                f"etcd does not come up on {listed(ill)}. To see why, there:\n"
                + ("  journalctl -u etcd" if keepers[0].unit else f"  tail {POD_LOGS}")
            ) from None
        survivors = self.session.survivors
        if (
            etcd.rivals
            or survivors.any(lambda client: client.status()).revision
            < ticket.revision - REVISION_LEAP // 2
        ):
            raise Failure("What has started is not the one cluster that was staged.")
        if etcd.alarms:
            survivors.any(lambda client: client.disarm(etcd.alarms))
            self.reporter.note(f"disarmed {counted(len(etcd.alarms), 'alarm')} of the old members")
        store.void(survivors)
        try:
            store.write(survivors, record_of(ticket, etcd, words, operator(), keepers[0].data_dir))
        except EtcdError as error:
            self.reporter.warn(
                f"{error}. If the database is full: {command('defrag', '--compact')}"
            )

    def _restart_api_servers(self) -> None:
        self._planes = api_servers.restart_all(self.session, self.scout, self.rescue, self.reporter)

    def _await_api(self) -> None:
        servers = self._planes or [host for host in self.rescue.keepers if host.api_url]
        connector, api = self.session.connector, self.session.maybe_api
        assert connector is not None
        first_ready, unready = None, [host.name for host in servers]

        def serves() -> bool:
            nonlocal first_ready
            answers = each(lambda host: api_servers.is_ready(connector, host), servers)
            unready[:] = [host.name for host, ok in zip(servers, answers, strict=True) if not ok]
            first_ready = first_ready or (any(answers) and time.monotonic())
            is_late = first_ready and time.monotonic() > first_ready + STRAGGLER_SECONDS
            return all(answers) or bool(is_late and any(answers))

        if not servers and not api:
            raise Failure(
                "etcd serves, and no API server was found to wait for. Give a kubeconfig."
            )
        seconds = min(START_SECONDS, self.conduct.timeout)
        wait_for(f"the API server on {listed(unready)}", serves, self.locks, seconds)
        if unready:
            self.reporter.warn(f"the API server on {listed(unready)} is not ready.")
        try:
            if api:
                patience = BALANCER_SECONDS if servers else seconds
                wait_for("the API", lambda: api.is_ready(2), self.locks, patience)
        except TimedOut:
            if not servers:
                raise
            self.reporter.warn(
                f"your kubeconfig's server, {self.session.api.server}, does not answer. See that "
                f"it leads to {listed(host.name for host in servers)}."
            )
        self._on(self.rescue.keepers, switchover.conclude)
