"""`make soak`: one fault in each of many changes. SEEDS=3,8-15 chooses the trials."""

import contextlib
import os
import signal
import time

import pytest

from tests.cluster.desk import fresh_desk
from tests.lab.network import address_of
from tests.lab.shell import wait_for
from tests.lab.witness import witness
from tests.soak.ground import Ground
from tests.soak.trials import trials

TRIALS = trials(os.environ.get("SEEDS", "0-39"))
# Where a learner is added that never starts.
NOBODY = "cp8"


@pytest.fixture(scope="module")
def grounds():
    """Holds the cluster that the last trial left in order, if it did."""
    with contextlib.ExitStack() as stack:
        yield stack, []


@pytest.fixture
def ground(grounds):
    stack, sound = grounds
    if not sound:
        stack.close()
        sound.append(Ground(stack.enter_context(fresh_desk())))
    return sound.pop()


class Change:
    def __init__(self, ground, trial):
        desk, self.ground, self.trial = ground.desk, ground, trial
        if trial.operation != "remove" and len(ground.nodes) > 3:
            extra = next(host for host in ground.nodes if host != desk.judge)
            desk.change("remove", extra)
            ground.nodes.remove(extra)
        if len(ground.nodes) < 3:
            desk.change("add", extra := ground.spare())
            ground.nodes.append(extra)
        self.leader = desk.leader()
        followers = [host for host in ground.nodes if host != self.leader]
        old = self.leader if trial.operation == "replace-leader" else followers[trial.choice % 2]
        self.old = None if trial.operation == "add" else old
        self.new = old if trial.operation == "rebuild" else None
        if trial.operation not in ("rebuild", "remove"):
            self.new = ground.spare()
        # By its ID, or the plugin would take a second rebuild of one node for a retry.
        target = desk.members().get(self.old)
        risk = ("--accept", "no-fault-tolerance")
        self.words = {
            "add": ("add", self.new),
            "remove": ("remove", target, *risk),
            "rebuild": ("replace", target, "--in-place", *risk),
        }.get(trial.operation, ("replace", target, "--with", self.new))
        self.after = [host for host in ground.nodes if host != self.old] + [self.new] * bool(
            self.new
        )
        self.has_stray_learner = False
        ground.choose_judge(self.old)

    def strike(self, running):
        ground, desk, trial = self.ground, self.ground.desk, self.trial
        match trial.fault:
            case "kill":
                running.kill()
            case "interrupt":
                running.process.send_signal(signal.SIGINT)
            case "ssh-cut":
                for host in {*ground.nodes, *self.after}:
                    ground.lab[host].cut_ssh()
            case "old-off" | "new-off":
                ground.take_down(self.old if trial.fault == "old-off" else self.new, power=True)
            case "leader-off":
                ground.take_down(desk.leader(), power=True)
            case "partition":
                hosts = sorted({*ground.nodes, *self.after})
                ground.take_down(hosts[trial.choice % len(hosts)], power=False)
            case "rival":
                self.send_a_rival(running)
            case "etcdctl":
                self.meddle()

    def send_a_rival(self, running):
        """It may find the cluster free only if the first has ended by then."""
        desk = self.ground.desk
        with desk.started("move-leader", *desk.pki) as rival:
            code = rival.finish()
        assert (code, rival.refusals) == (3, {"locked"}) or running.process.wait(2) == 0

    def meddle(self):
        lab, judge, members = self.ground.lab, self.ground.desk.judge, self.ground.listing()
        learners = [member for member in members.values() if member.get("isLearner")]
        if learners:
            words = ("member", "remove", f"{learners[0]['id']:x}")
        elif self.trial.choice % 3 and self.old in members and self.old != self.leader:
            words = ("member", "remove", f"{members[self.old]['id']:x}")
        else:
            url = f"https://{address_of(NOBODY)}:2380"
            words = ("member", "add", "x", "--learner", f"--peer-urls={url}")
        while "unhealthy cluster" in (done := lab.etcdctl(judge, *words, check=False)).stderr:
            time.sleep(0.5)
        print("behind its back:", *words, done.stdout + done.stderr)
        self.has_stray_learner = NOBODY in self.ground.listing()

    def true_refusals(self):
        """The guards that have a reason to refuse, by what the lab knows."""
        ground, reasons = self.ground, set()
        if not ground.has_quorum():
            return {"quorum", "api-unavailable", "unhealthy-member", "locked"}
        voters = ground.voters()
        if (voters - {self.old}) & ground.down or (self.new in voters and self.new in ground.down):
            reasons.add("unhealthy-member")
        rest = voters - {self.old}
        if len(rest - ground.down) <= len(rest) // 2:
            reasons.add("quorum")
        if ground.down & set(self.after) and self.old in voters - ground.down:
            reasons.add("no-fault-tolerance")
        if self.new in ground.down:
            reasons.add("host-access")
        if ground.down and not ground.may_evict():
            reasons.add("disruption-budget")
        if self.has_stray_learner and self.new:
            reasons.add("pending-learner")
        return reasons

    def again(self):
        """Whether the same command finishes. If it does not, it must refuse truly."""
        desk = self.ground.desk
        with desk.started(*self.words, *desk.ssh) as running:
            code = running.finish()
        if code:
            assert code == 3
            assert set() < running.refusals <= self.true_refusals()
        return code == 0

    def fix(self):
        ground = self.ground
        ground.bring_back()
        ground.wait_until_healthy()
        ground.choose_judge(self.old)
        wait_for("the workload", ground.may_evict, pause=1)
        if self.has_stray_learner:
            ground.desk.change("remove", address_of(NOBODY))
            self.has_stray_learner = False


@pytest.mark.parametrize("trial", TRIALS, ids=str)
def test_a_fault_costs_no_write_and_no_quorum(ground, grounds, trial):
    desk, change = ground.desk, Change(ground, trial)
    with witness(ground.lab, clients=2) as testimony:
        with desk.started(*change.words, *desk.ssh) as running:
            running.until(rf"\] {trial.step}")
            if trial.within:
                running.until(trial.within)
            time.sleep(trial.delay)
            print(f"*** {trial.fault}")
            change.strike(running)
            at_the_fault = ground.voters() if ground.down else None
            code = running.finish()
        assert code in (0, 1, 4, -signal.SIGKILL)
        # The fault may cost quorum by itself. Then the plugin must have changed no voter since.
        assert ground.has_quorum() or ground.voters() == at_the_fault

        is_finished = change.again()
        if is_finished and change.old in ground.down and change.old not in change.after:
            ground.down.remove(change.old)
            ground.lab[change.old].power_off()
        if ground.down or change.has_stray_learner:
            change.fix()
        assert is_finished or change.again()
    assert testimony.lost == []
    ground.nodes = change.after
    ground.lab.wait_until_serving(*change.after)
    desk.assert_control_plane(*change.after)
    desk.wait_for_service("shop")
    grounds[1].append(ground)
