"""A restore or a recovery as the engine sees it.

Its lock is on the hosts. They are observed until the first step: from then on nothing runs there
that could be asked, and their files no longer tell what the cluster was.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from kubectl_etcd.commands.restore.guards import RESTORE_GUARDS
from kubectl_etcd.commands.restore.observer import RestoreObserver
from kubectl_etcd.commands.restore.plan import RestoreCase, cautions_about, conclusion, plan_restore
from kubectl_etcd.commands.restore.steps import Steps
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.model.restore_observation import RestoreObservation
from kubectl_etcd.core.safety.health import assemble
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.core.words import listed
from kubectl_etcd.engine import host_locks, lock
from kubectl_etcd.engine.change import CHANGED, Change
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.hosts.lock import LockedHost
from kubectl_etcd.node.snapshot_files import SnapshotFile


class Restore(Change[RestoreCase]):
    guards = RESTORE_GUARDS
    # Members that have come back may have taken writes, so no refusal is waited out.
    first_settle_seconds = settle_seconds = 0

    def __init__(
        self,
        connections: Connections,
        observer: RestoreObserver,
        options: Options,
        make: Callable[[RestoreObservation], RestoreCase],
        observation: RestoreObservation,
        file: SnapshotFile | None,
        *words: str,
    ) -> None:
        super().__init__(*words)
        self._connections, self._observer, self._options = connections, observer, options
        self._make, self._file = make, file
        self._first = self._case = make(observation)
        self._hosts: Mapping[str, LockedHost] = {}
        self._in_etcd = contextlib.ExitStack()
        self._steps: Steps | None = None

    def observe(self) -> None:
        if not self._steps:
            self._case = self._make(self._observer.observe())

    def plan(self) -> tuple[Plan, RestoreCase]:
        return plan_restore(self._case).without(self.done), self._case

    def cautions(self, case: RestoreCase) -> Iterable[str]:
        return cautions_about(case)

    def question(self) -> str:
        names = listed(host.name for host in self._first.keepers)
        return f"Restore {names} in" if self._file else f"Make {names} the only member of"

    @contextlib.contextmanager
    def lock(self, reporter: Reporter) -> Iterator[Held]:
        concerned = (*self._first.keepers, *self._first.fenced)
        hosts = {host.address: self._observer.host(host) for host in concerned}
        with host_locks.held(hosts, self.words, reporter) as locks, self._in_etcd:
            self._hosts = locks.hosts
            yield locks

    def start(self, control: Control) -> None:
        first, case = self._first, self._case
        texts = [[step.text for step in plan_restore(one).steps] for one in (first, case)]
        if texts[0] != texts[1] or case.unfenced != first.unfenced:
            raise Refused.by("locked", CHANGED)
        etcd = assemble(case.observation.own_probes)
        if etcd and etcd.is_available and not etcd.alarms and not case.begun:
            # Other changes know only this lock, and can run until etcd stops.
            self._in_etcd.enter_context(lock.held(self._connections.etcd, self.words))
        self._steps = Steps(
            control,
            self._connections,
            self._observer,
            case,
            self._hosts,
            self._file,
            self._options.accepted,
        )
        self._steps.arrange_rollback()
        access = self._connections.access
        if self._file and not access.endpoints and not access.inventory:
            # The run that continues this one may find no API to tell it the hosts.
            self.words += ("--endpoints", ",".join(host.address for host in case.keepers))

    def perform(self, step: Step, control: Control) -> None:
        assert self._steps is not None
        self._steps.perform(step, self.words, before_halt=self._in_etcd.close)

    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        return conclusion(self._case)

    def state(self) -> str:
        if self._case.begun or (self._steps and self._steps.is_past_return):
            return "No data is deleted, but the cluster may be down until this is finished.\n"
        return "No data was changed, and each host starts again whatever was stopped.\n"
