"""Each call that leaves the plugin is counted here, may meet a fault, and is checked."""

from dataclasses import dataclass, field
from enum import StrEnum

from kubectl_etcd.observe import store
from tests.simulation.cluster import MAIN

CALL_SECONDS, TIMEOUT_SECONDS = 0.01, 5


class Fault(StrEnum):
    DIES_BEFORE = "dies-before"
    DIES_AFTER = "dies-after"
    # The call times out, having applied or not.
    ANSWER_LOST = "answer-lost"
    REQUEST_LOST = "request-lost"
    # A read gives what it gave the last time.
    STALE = "stale"
    # Just before the call: a member's host loses power, or someone runs the same command.
    POWER_CUT = "power-cut"
    RIVAL = "rival"


AT_EVERY_CALL = (Fault.DIES_BEFORE, Fault.DIES_AFTER, Fault.ANSWER_LOST, Fault.REQUEST_LOST)


class Killed(BaseException):
    pass


@dataclass(eq=False)
class Process:
    is_alive: bool = True
    leases: set = field(default_factory=set)
    has_had_a_lock: bool = False
    answers: dict = field(default_factory=dict)


class Outside:
    def __init__(self, cluster, faults, strike):
        """`faults` are by the number of a call. `strike` carries out a power cut or a rival."""
        self.cluster, self.faults, self._strike = cluster, dict(faults), strike
        self.calls, self.process, self.is_in_background = [], None, False
        self.running = []
        # The number of the call at the last power cut; and a call to die after, by its name.
        self.last_cut = self.dies_after = None

    def call(self, name, effect, timeout, *, changes=False, may_be_stale=None, spares=True):
        """`changes` needs the lock. A call that `spares` nothing may stop the cluster."""
        process, cluster, fault = self.process, self.cluster, None
        if not process.is_alive:
            raise Killed
        if not self.is_in_background:
            fault = self.faults.pop(len(self.calls), None)
            if name == self.dies_after:
                fault, self.dies_after = Fault.DIES_AFTER, None
            self.calls.append(name)
            cluster.clock.sleep(CALL_SECONDS)
        if fault in (Fault.POWER_CUT, Fault.RIVAL):
            self._strike(fault)
        if fault is Fault.STALE and may_be_stale in process.answers:
            return process.answers[may_be_stale]
        try:
            if fault not in (Fault.DIES_BEFORE, Fault.REQUEST_LOST):
                answer = self._checked(name, effect, spares) if changes else effect()
        finally:
            if fault in (Fault.DIES_BEFORE, Fault.DIES_AFTER):
                process.is_alive = False
                raise Killed
        if fault in (Fault.ANSWER_LOST, Fault.REQUEST_LOST):
            cluster.clock.sleep(TIMEOUT_SECONDS)
            raise timeout()
        if may_be_stale:
            process.answers[may_be_stale] = answer
        return answer

    def _checked(self, name, effect, spares):
        cluster = self.cluster
        if not self.process.has_had_a_lock or self._another_holds_the_lock():
            cluster.violations.append(f"{name} without the lock")
        before = self._standing()
        try:
            return effect()
        finally:
            cluster.refresh()
            lost = before - self._standing()
            if lost and spares:
                self.violation(f"{name} cost {' and '.join(sorted(lost))}")

    def _standing(self):
        rafts = self.cluster.rafts.items()
        has = {"the events' quorum" if side else "quorum" for side, r in rafts if r.has_quorum()}
        return has | ({"the last API server"} if self.cluster.serving else set())

    def violation(self, text):
        """Unless a member has died during the plugin's last round of asking each one."""
        members = len(self.cluster.rafts[MAIN].members) + 1
        if self.last_cut is None or len(self.calls) - self.last_cut > members + 1:
            self.cluster.violations.append(text)

    def _another_holds_the_lock(self):
        raft = self.cluster.rafts[MAIN]
        raft.expire()
        claims = [entry for key, entry in raft.keys.items() if key.startswith(store.LOCKS)]
        oldest = min(claims, key=lambda claim: claim.created, default=None)
        others = [other for other in self.running if other is not self.process and other.is_alive]
        locks = [machine.lock for machine in self.cluster.machines.values() if machine.lock]
        if raft.has_quorum() and not raft.alarms:
            locks = []  # they stand in for etcd's only while that cannot be had
        return any(
            (oldest and oldest.lease in other.leases)
            or any(lock.process is other for lock in locks)
            for other in others
        )

    def in_background(self, seconds, work):
        """A thread of the running process, which repeats `work` while that returns true."""
        process = self.process

        def tick():
            outer = self.process, self.is_in_background
            self.process, self.is_in_background = process, True
            try:
                return process.is_alive and work()
            finally:
                self.process, self.is_in_background = outer

        self.cluster.clock.every(seconds, tick)
