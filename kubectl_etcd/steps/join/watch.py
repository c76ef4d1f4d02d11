"""Follows a join for as long as it makes progress, and says why when it makes none."""

import contextlib
import time
from collections.abc import Callable
from typing import TypeVar

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.members import Health
from kubectl_etcd.engine.control import TryAgain
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.node import join as kubeadm
from kubectl_etcd.node.etcd_log import FATAL
from kubectl_etcd.steps.join.newcomer import Newcomer
from kubectl_etcd.steps.join.progress import JoinProgress, Stalled

T = TypeVar("T")
# Between looks at the new member's data, and between looks for what may hold it up.
MEASURE_SECONDS, DIAGNOSE_SECONDS = 3, 10


class Overtaken(Failure):
    """The cluster has changed so that kubeadm would wait for ever."""


class Watch:
    def __init__(self, new: Newcomer, host: Host) -> None:
        self._new, self._control, self._observer, self._host = new, new.control, new.observer, host
        self._phase: str | None = None
        self._progress = JoinProgress(new.control, host, new.arrival.data_dir(new.observer.config))
        self._measured = self._diagnosed = time.monotonic()
        self._suspicion = ""

    def until_the_job_ends(self) -> jobs.JobState:
        def ended() -> jobs.JobState | None:
            state = self._control.persist(lambda: jobs.poll(self._host))
            if (phase := kubeadm.phase_in(state.log)) and phase != self._phase:
                self._phase = phase
                self._progress.mark()
                self._control.note(f"kubeadm: {phase}")
            return None if state.is_running else state

        return self._until(ended)

    def until_it_is_promoted(self) -> None:
        self._control.note("kubeadm has stopped waiting for the learner; going on without it")

        def promoted() -> bool:
            time.sleep(1)
            etcd = self._observer.cluster_now().etcd
            member = self._new.intent.newcomer(self._new.arrival, etcd)
            if member and member.is_learner and member.health is Health.HEALTHY:
                with contextlib.suppress(TryAgain):
                    self._new.members.promote(member)
            return self._new.votes()

        self._until(promoted)

    def _until(self, attempt: Callable[[], T | None]) -> T:
        while True:
            self._control.lock.check()
            if result := attempt():
                return result
            now = time.monotonic()
            if now > self._measured + MEASURE_SECONDS:
                self._progress.measure(self._observer.cluster.etcd)
                self._measured = time.monotonic()
            if now > self._diagnosed + DIAGNOSE_SECONDS:
                with contextlib.suppress(EtcdError):
                    self._diagnose()
            self._progress.insist()

    def _diagnose(self) -> None:
        self._diagnosed = time.monotonic()
        cluster = self._observer.cluster_now()
        member = self._new.intent.newcomer(self._new.arrival, cluster.etcd)
        dead = [voter for voter in cluster.etcd.voters if voter.is_dead and voter != member]
        suspicion = ""
        if dead:
            suspicion = f"{cluster.name_of(dead[0])} {dead[0].trouble}, which holds kubeadm up."
        if suspicion and suspicion == self._suspicion:
            raise Overtaken(suspicion)
        self._suspicion = suspicion
        is_running = member and member.answers
        if (
            self._progress.is_overdue
            and not is_running
            and kubeadm.etcd_complaint(self._host, FATAL)
        ):
            raise Stalled("its etcd does not start")
