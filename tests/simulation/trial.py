"""One trial: a command with its faults, and the same command again until it has finished."""

import functools
import random
from dataclasses import dataclass, replace

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.safety.verdicts import Refused, refusals
from tests.simulation import reaching, restoring  # noqa: F401 (they register their stand-ins)
from tests.simulation.goals import shortfalls
from tests.simulation.outside import AT_EVERY_CALL, Fault, Killed, Outside, Process
from tests.simulation.scenarios import INTERRUPTED, SCENARIOS, Scenario, carry_out
from tests.simulation.stand_ins import now

# Any safety net has fired by then.
LONG_SECONDS = 300
# With a member's host off, these can be true. Nothing else is wrong with a simulated cluster.
TRUE_OF_A_DEAD_HOST = {"quorum", "unhealthy-member", "host-access", "last-api-server"}
TRUE_OF_A_DEAD_HOST |= {
    "api-unavailable",
    "snapshot",
    "last-key",
    "data-mismatch",
    "last-member",
    "unfenced",
}


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    # Each with the number of its call, which counts on through the later runs.
    faults: tuple = ()
    # Which of the hosts a power cut hits.
    victim: int = 0

    @property
    def seed(self):
        faults = "".join(f",{fault}@{call}" for call, fault in self.faults)
        return f"{SCENARIOS.index(self.scenario)}:{self.victim}{faults}"

    @classmethod
    def of(cls, seed):
        head, *faults = seed.split(",")
        scenario, victim = map(int, head.split(":"))
        pairs = (fault.split("@") for fault in faults)
        return cls(SCENARIOS[scenario], tuple((int(n), Fault(f)) for f, n in pairs), victim)


class _Reporter:
    def __init__(self, say):
        self.note = self.warn = say

    def propose(self, proposal):
        self.note("plan: " + "; ".join(step.text for step in proposal.plan.steps))

    def confirm(self, question):
        return True

    def begin(self, step, number, total):
        self.note(f"[{number}/{total}] {step.text}")

    def end(self, step):
        pass

    def instruct(self, lead, commands):
        self.note(lead)


class Run:
    def __init__(self, trial):
        self.trial, self.log, self.struck = trial, [], []
        self.cluster = now.cluster = trial.scenario.build()
        self.outside = now.outside = Outside(self.cluster, (), self._strike)
        if trial.scenario.state in INTERRUPTED:
            words, last_call = INTERRUPTED[trial.scenario.state]
            self.outside.dies_after = last_call
            self._command(replace(trial.scenario, words=words).line)
            self.cluster.clock.sleep(30)
            self.outside.calls.clear()
        self.outside.faults, self.before = dict(trial.faults), self._members()

    def _say(self, text):
        if not self.log or self.log[-1][1] != text:
            self.log.append((len(self.outside.calls), text))

    def _command(self, line):
        """None if it has finished; or else how it ended."""
        outside, outer = self.outside, self.outside.process
        outside.process = process = Process()
        outside.running.append(process)
        self._say(f"$ kubectl etcd {line}")
        try:
            self._say(carry_out(line, _Reporter(self._say)))
        except (Killed, Failure) as ending:
            self._say(str(ending) or "killed")
            if "This is a fault in kubectl etcd" in str(ending):
                self.cluster.violations.append(str(ending).partition("\n")[0])
            return ending
        finally:
            outside.process, is_killed, process.is_alive = outer, not process.is_alive, False
        return Killed() if is_killed else None

    def _strike(self, fault):
        if fault is Fault.RIVAL:
            self._command(self.trial.scenario.line)
            self._say("(the first run goes on)")
            return
        cluster = self.cluster
        able = [m for m in cluster.machines.values() if m.is_on and cluster.member_at(m)]
        if able:
            cluster.power_off(victim := able[self.trial.victim % len(able)])
            self.struck.append(victim)
            self.outside.last_cut = len(self.outside.calls)
            self._say(f"({victim.name} loses power)")

    def violations(self):
        cluster, outside = self.cluster, self.outside
        while not cluster.violations:
            left = len(outside.faults)
            ending = self._command(self.trial.scenario.line)
            has_met_a_fault = len(outside.faults) < left
            if not ending:
                cluster.violations += self._shortfalls()
                break
            if not has_met_a_fault and self._is_the_end(ending):
                break
        return cluster.violations

    def _members(self):
        return {side: set(raft.members) for side, raft in self.cluster.rafts.items()}

    def _shortfalls(self):
        scenario = self.trial.scenario
        self.cluster.clock.sleep(LONG_SECONDS)
        if scenario.refusal and not self.struck:
            return [f"`{scenario.refusal}` does not refuse it"]
        return shortfalls(scenario.line, self.cluster, self.before, self.struck)

    def _is_the_end(self, ending):
        """Or else the hosts that lost power come back, and then it has to finish."""
        cluster, is_off = self.cluster, [machine for machine in self.struck if not machine.is_on]
        guards = {v.guard for v in refusals(ending.verdicts)} if isinstance(ending, Refused) else ()
        if self.trial.scenario.refusal in guards:
            if self._members() != self.before and not self.struck:
                cluster.violations.append("it is refused, and the members have changed")
            return True
        if not is_off or not TRUE_OF_A_DEAD_HOST.issuperset(guards):
            cluster.violations.append(f"with no fault, it ends: {ending}".partition("\n")[0])
        for machine in is_off:
            self._say(f"({machine.name} is switched on)")
            cluster.power_on(machine)
        cluster.clock.sleep(30)
        return False


@functools.cache
def calls_of(scenario):
    """How many a run with no fault makes."""
    run = Run(Trial(scenario))
    run.violations()
    return len(run.outside.calls)


def at_every_call(scenario):
    calls = range(calls_of(scenario))
    return [Trial(scenario, ((call, fault),)) for call in calls for fault in AT_EVERY_CALL]


def seeded(number):
    """Two faults of any kind. The second may meet the next run."""
    chance = random.Random(number)
    scenario = chance.choice(SCENARIOS)
    first = chance.randrange(calls := calls_of(scenario))
    second = first + 1 + chance.randrange(calls)
    faults = tuple((call, chance.choice(list(Fault))) for call in (first, second))
    return Trial(scenario, faults, chance.randrange(6))


def failures(trials):
    found = ((trial, Run(trial).violations()) for trial in trials)
    return [
        f"python -m tests.simulation {trial.seed}  # {trial.scenario}: {violations[0]}"
        for trial, violations in found
        if violations
    ]
