"""Follows a join for as long as it makes headway, and says why when it makes none."""

import contextlib
import time
from collections.abc import Callable
from typing import TypeVar

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.members import Health
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.kubeadm.etcd_log import FATAL
from kubectl_etcd.operations.joining.headway import Headway, Stalled
from kubectl_etcd.operations.joining.newcomer import Newcomer
from kubectl_etcd.operations.steps import membership
from kubectl_etcd.operations.steps.membership import TryAgain

T = TypeVar("T")
# Between looks at the new member's data, and between looks for what may hold it up.
MEASURE_SECONDS, DIAGNOSE_SECONDS = 3, 10


class Overtaken(Failure):
    """The cluster has changed so that kubeadm would wait for ever."""


class Watch:
    def __init__(self, new: Newcomer, host: Host) -> None:
        self._new, self._run, self._host = new, new.run, host
        self._phase: str | None = None
        self._headway = Headway(new.run, host, new.arrival.data_dir(new.run.config))
        self._measured = self._diagnosed = time.monotonic()
        self._suspicion = ""

    def until_the_job_ends(self) -> jobs.JobState:
        def ended() -> jobs.JobState | None:
            state = self._run.persist(lambda: jobs.poll(self._host))
            if (phase := kubeadm.phase_in(state.log)) and phase != self._phase:
                self._phase = phase
                self._headway.mark()
                self._run.reporter.note(f"kubeadm: {phase}")
            return None if state.is_running else state

        return self._until(ended)

    def until_it_is_promoted(self) -> None:
        self._run.reporter.note("kubeadm has stopped waiting for the learner; going on without it")

        def promoted() -> bool:
            time.sleep(1)
            etcd = self._run.session.observe().etcd
            member = self._run.intent.newcomer(self._new.arrival, etcd)
            if member and member.is_learner and member.health is Health.HEALTHY:
                with contextlib.suppress(TryAgain):
                    membership.promote(self._run, member)
            return self._new.votes()

        self._until(promoted)

    def _until(self, attempt: Callable[[], T | None]) -> T:
        while True:
            self._run.check_lock()
            if result := attempt():
                return result
            now = time.monotonic()
            if now > self._measured + MEASURE_SECONDS:
                self._headway.measure(self._run.cluster.etcd)
                self._measured = time.monotonic()
            if now > self._diagnosed + DIAGNOSE_SECONDS:
                with contextlib.suppress(EtcdError):
                    self._diagnose()
            self._headway.insist()

    def _diagnose(self) -> None:
        self._diagnosed = time.monotonic()
        cluster = self._run.session.observe()
        member = self._run.intent.newcomer(self._new.arrival, cluster.etcd)
        dead = [voter for voter in cluster.etcd.voters if voter.is_dead and voter != member]
        suspicion = ""
        if dead:
            suspicion = f"{cluster.name_of(dead[0])} {dead[0].trouble}, which holds kubeadm up."
        if suspicion and suspicion == self._suspicion:
            raise Overtaken(suspicion)
        self._suspicion = suspicion
        is_running = member and member.answers
        if (
            self._headway.is_overdue
            and not is_running
            and kubeadm.etcd_complaint(self._host, FATAL)
        ):
            raise Stalled("its etcd does not start")
