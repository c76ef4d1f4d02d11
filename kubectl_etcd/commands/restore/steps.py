"""The steps of a restore or a recovery. Until the first swap, any end is a rollback."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace
from functools import partial

from kubectl_etcd.commands.restore import api_servers
from kubectl_etcd.commands.restore.guards import has_quorum
from kubectl_etcd.commands.restore.observer import RestoreObserver
from kubectl_etcd.commands.restore.plan import (
    AwaitApi,
    Fence,
    Halt,
    RestartApiServers,
    RestoreCase,
    Salvage,
    SalvageEvents,
    StageSnapshot,
    Start,
    SwapData,
    by_unique_name,
    record_of,
)
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.backups import Place, Summary
from kubectl_etcd.core.model.members import CORRUPT, Etcd
from kubectl_etcd.core.model.plan import Step
from kubectl_etcd.core.model.restore_observation import MemberHost
from kubectl_etcd.core.safety.health import REVISION_LEAP, assemble
from kubectl_etcd.core.safety.verdicts import Objection, Refused
from kubectl_etcd.core.words import command, counted, listed
from kubectl_etcd.engine import records
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.history import operator
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.lock import LockedHost
from kubectl_etcd.node import member_host, staging, switchover
from kubectl_etcd.node.snapshot_files import HostFile, SnapshotFile
from kubectl_etcd.support.process import TimedOut
from kubectl_etcd.support.threads import each, spawn

# The kubelet itself gives a pod four minutes to start.
START_SECONDS = 300
# For the other API servers once one serves, and for a balancer to notice.
STRAGGLER_SECONDS, BALANCER_SECONDS = 45, 15
POD_LOGS = "/var/log/pods/kube-system_etcd-*/etcd/*.log"


@dataclass
class Steps:
    control: Control
    connections: Connections
    observer: RestoreObserver
    case: RestoreCase
    hosts: Mapping[str, LockedHost]
    file: SnapshotFile | None
    accepted: Collection[str]
    is_past_return: bool = False
    _planes: Sequence[MemberHost] = ()

    def arrange_rollback(self) -> None:
        self._on(self.case.keepers + self.case.fenced, switchover.arrange_rollback)

    def perform(
        self, step: Step, words: tuple[str, ...], before_halt: Callable[[], object]
    ) -> None:
        by_kind: dict[type[Step], Callable[[], None]] = {
            StageSnapshot: self._stage_backup,
            Halt: partial(self._halt, before_halt),
            Salvage: self._salvage,
            SalvageEvents: self._salvage_events,
            Fence: self._fence,
            SwapData: self._swap_data,
            Start: partial(self._start, words),
            RestartApiServers: self._restart_api_servers,
            AwaitApi: self._await_api,
        }
        by_kind[type(step)]()

    def _on(
        self, members: Sequence[MemberHost], work: Callable[[LockedHost, MemberHost], object]
    ) -> None:
        """Waits for all, so that a failure leaves nothing running unseen."""
        self.control.lock.check()
        outcomes = [spawn(partial(work, self.hosts[m.address], m)) for m in members]
        wait(outcomes)
        for outcome in outcomes:
            outcome.result()

    def _stage_backup(self) -> None:
        file, backup = self.file, self.case.backup
        assert file is not None
        assert backup is not None

        def stage(host: LockedHost, member: MemberHost) -> None:
            staging.prepare(host, member)
            file.send(host, staging.RECEIVE, self.control.timeout, work=staging.work_dir(member))
            self._stage(host, member, backup.summary)

        self._on(self.case.keepers, stage)

    def _stage(self, host: LockedHost, member: MemberHost, summary: Summary) -> None:
        cluster, marker = by_unique_name(self.case.keepers), self.case.marker
        name = next(name for name, other in cluster.items() if other == member)
        snapshot = (summary.sha256, summary.revision)
        staging.stage(host, name, cluster, marker, snapshot, self.control.timeout)
        staged = member_host.contents_of(host, f"{staging.work_dir(member)}/new/member")
        least = max(self.case.highest_revision, summary.revision) + REVISION_LEAP
        if not staged or staged.revision < least:
            raise Failure(
                f"What etcdutl made on {member.name} is not at revision {least} or later."
            )
        self.control.note(f"{member.name}: staged at revision {staged.revision}")

    def _halt(self, before: Callable[[], object]) -> None:
        if self.case.survivor:
            self._on(self.case.keepers, staging.prepare)
        before()
        self._on(self.case.keepers, switchover.halt)

    def _salvage(self) -> None:
        (survivor,) = self.case.keepers
        host = self.hosts[survivor.address]
        tail = staging.salvage(host, survivor, self.control.timeout)
        if tail and tail.record:
            self.control.note(f"kept the log's end too: {counted(tail.entries, 'write')} in doubt")
        elif tail:
            lost = counted(tail.entries, "write")
            self.control.warn(
                f"the end of {survivor.name}'s log is torn, so its last {lost} may be lost."
            )
        path = f"{staging.work_dir(survivor)}/snapshot.db"
        summary = HostFile(Place(path, survivor.name), host).summary()
        self.control.note(f"the copy has revision {summary.revision}")
        is_suspect = any(alarm.kind == CORRUPT for alarm in summary.alarms)
        if is_suspect and "alarm" not in self.accepted:
            raise Failure(
                f"{survivor.name}'s data is under CORRUPT. If you trust it, add --accept alarm."
            )
        self._stage(host, survivor, summary)
        # Members may have come back meanwhile, and what they acknowledge would be lost.
        observation = replace(self.case.observation, probes=self.observer.probe())
        if any(view.has_quorum for view in observation.views):
            halted = replace(survivor, contents=summary, runs_etcd=False)
            for objection in has_quorum(RestoreCase(observation, survivor=halted)):
                assert isinstance(objection, Objection)
                raise Refused.by("has-quorum", objection.message, objection.fix)

    def _salvage_events(self) -> None:
        (first, *others), seconds = self.case.events_keepers, self.control.timeout
        source, cluster = (
            self.hosts[first.address],
            by_unique_name(self.case.events_keepers),
        )
        self._on([first, *others], staging.prepare)
        self._on([first, *others], switchover.halt)
        staging.salvage(source, first, seconds)
        file = HostFile(Place(f"{staging.work_dir(first)}/snapshot.db", first.name), source)
        summary = file.summary()
        marker = replace(self.case.marker, revision=summary.revision + REVISION_LEAP)
        self._on(
            others, lambda to, m: file.send(to, staging.RECEIVE, seconds, work=staging.work_dir(m))
        )
        for name, member in cluster.items():
            host, snapshot = self.hosts[member.address], (summary.sha256, summary.revision)
            staging.stage(host, name, cluster, marker, snapshot, seconds)

    def _fence(self) -> None:
        self.is_past_return = True
        self._on(self.case.fenced, partial(switchover.fence, marker=self.case.marker))

    def _swap_data(self) -> None:
        keepers, marker = self.case.keepers, self.case.marker
        self.is_past_return = True
        # First, since the main member's marker says that all is in place.
        self._on(self.case.events_keepers, partial(switchover.swap_data, marker=marker))
        self._on(keepers, partial(switchover.swap_data, marker=marker))
        self.control.note(f"the old data is kept in {switchover.aside_dir(keepers[0], marker)}")

    def _start(self, words: tuple[str, ...]) -> None:
        keepers, marker = self.case.keepers, self.case.marker
        self._on(keepers, switchover.start)
        unhealthy = [host.name for host in keepers]

        def healthy() -> Etcd | None:
            probes = self.observer.probe(keepers)
            observation = replace(self.case.observation, probes=probes)
            found = ((host, observation.probe_at(host.addresses)) for host in keepers)
            unhealthy[:] = [
                host.name for host, probe in found if not probe or not probe.passed_read
            ]
            return None if unhealthy else assemble(probes)

        try:
            etcd = self.control.wait("etcd", healthy, seconds=START_SECONDS)
        except TimedOut:
            raise Failure(
                f"etcd does not come up on {listed(unhealthy)}. To see why, there:\n"
                + ("  journalctl -u etcd" if keepers[0].unit else f"  tail {POD_LOGS}")
            ) from None
        connection = self.connections.etcd
        if (
            etcd.rivals
            or connection.any(lambda client: client.status()).revision
            < marker.revision - REVISION_LEAP // 2
        ):
            raise Failure("What has started is not the one cluster that was staged.")
        if etcd.alarms:
            connection.any(lambda client: client.disarm(etcd.alarms))
            self.control.note(f"disarmed {counted(len(etcd.alarms), 'alarm')} of the old members")
        records.void(connection)
        try:
            records.write(
                connection, record_of(marker, etcd, words, operator(), keepers[0].data_dir)
            )
        except EtcdError as error:
            self.control.warn(f"{error}. If the database is full: {command('defrag', '--compact')}")

    def _restart_api_servers(self) -> None:
        self._planes = api_servers.restart_all(
            self.connections.etcd, self.observer, self.case, self.control.reporter
        )

    def _await_api(self) -> None:
        servers = self._planes or [host for host in self.case.keepers if host.api_url]
        connector, api = self.connections.ssh, self.connections.maybe_api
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
        self.control.wait(f"the API server on {listed(unready)}", serves, seconds=START_SECONDS)
        if unready:
            self.control.warn(f"the API server on {listed(unready)} is not ready.")
        try:
            if api:
                patience = BALANCER_SECONDS if servers else START_SECONDS
                self.control.wait("the API", lambda: api.is_ready(2), seconds=patience)
        except TimedOut:
            if not servers:
                raise
            self.control.warn(
                f"your kubeconfig's server, {self.connections.api.server}, does not answer. See "
                f"that it leads to {listed(host.name for host in servers)}."
            )
        self._on(self.case.keepers, switchover.conclude)
