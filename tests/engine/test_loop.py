"""The one loop, run on a change whose world is a list of the steps that remain."""

import contextlib
from dataclasses import dataclass, replace

import pytest

from kubectl_etcd.commands.abort.plan import FinishJoin, UndoJoin
from kubectl_etcd.commands.defrag.plan import Compact, Defragment
from kubectl_etcd.core.errors import Failure, Interrupted, Unconfirmed
from kubectl_etcd.core.model.plan import Plan, State
from kubectl_etcd.core.model.steps import Drain, Erase, Join, MoveLeader, SaveSnapshot, Stop
from kubectl_etcd.core.safety.case import Case, intent_to_keep_members
from kubectl_etcd.core.safety.quorum import Quorum
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.engine.change import Change
from kubectl_etcd.engine.control import TryAgain
from kubectl_etcd.engine.history import History
from kubectl_etcd.engine.lock import LockLost
from kubectl_etcd.engine.loop import DRY_RUN, Engine
from kubectl_etcd.engine.options import Options
from kubectl_etcd.etcd.client import NoAnswer
from tests import world

HEALTHY = world.observation({"nodes": {"cp1": None, "cp2": None, "cp3": None}})
ONE_DEAD = world.observation(
    {"nodes": {"cp1": None, "cp2": None, "cp3": {"health": "unreachable"}}}
)
NOW = State(Quorum(3, 3))
SNAPSHOT = SaveSnapshot("Save", NOW, None)
JOIN, DRAIN, STOP, ERASE = (kind(kind.__name__, NOW, 0) for kind in (Join, Drain, Stop, Erase))
HANDOVER = MoveLeader("Move", NOW, "cp1", None)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time passes only in sleeps."""
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr("time.sleep", lambda seconds: now.append(now.pop() + seconds))


class Operator:
    def __init__(self, *answers):
        self.answers, self.questions, self.warnings = list(answers), [], []

    def confirm(self, question):
        self.questions.append(question)
        return self.answers.pop(0)

    def warn(self, text):
        self.warnings.append(text)

    def propose(self, *_):
        pass

    begin = end = note = propose


class Listed(Change):
    """`events` are functions by the entry of the log that they follow."""

    def __init__(self, *steps, seen=HEALTHY, **events):
        super().__init__("demo")
        self.left, self.seen, self.events = list(steps), seen, events
        self.log, self.objection, self.has_lock = [], None, True
        self.guards = {"alarm": (lambda _: filter(None, [self.objection]),)}

    def happens(self, entry):
        self.log.append(entry)
        if event := self.events.get(entry):
            event(self)

    def observe(self):
        self.happens("look")

    def plan(self):
        plan = Plan(tuple(self.left)).without(self.done)
        return plan, Case(self.seen, intent_to_keep_members(self.seen.cluster), plan)

    def question(self):
        return "Do it in"

    @contextlib.contextmanager
    def lock(self, reporter):
        self.happens("lock")
        try:
            yield self
        finally:
            self.log.append("unlock")

    def check(self):
        if not self.has_lock:
            raise LockLost

    def announce(self, step):
        pass

    def perform(self, step, control):
        self.control = control
        self.happens(step.text)
        if step.is_observable:
            self.left.remove(step)

    def conclude(self, control, finished):
        return ", ".join(step.text for step in finished)

    @property
    def performed(self):
        return [entry for entry in self.log if entry not in ("look", "lock", "unlock")]


def run(change, operator=None, **options):
    return Engine(Options(**options), operator or Operator(True), History(None)).run(change)


def ending(change, operator=None):
    with pytest.raises(Failure) as caught:
        run(change, operator)
    return caught.value.exit_code, str(caught.value)


def refuse(change):
    change.objection = Objection("no.")


def raises(error, times=1000):
    left = iter(range(times))

    def event(_):
        if next(left, None) is not None:
            raise error

    return event


def test_it_looks_under_the_lock_before_each_step_and_after_the_last():
    change = Listed(JOIN, DRAIN)
    assert run(change) == "Join, Drain"
    assert change.log == ["lock", "look", "Join", "look", "Drain", "look", "unlock"]


def test_a_dry_run_and_a_no_take_no_lock():
    change = Listed(JOIN)
    assert run(change, Operator(), dry_run=True) == DRY_RUN
    assert ending(change, Operator(False)) == (1, "Cancelled: nothing was changed.")
    assert change.log == []


def test_no_table_of_guards_can_leave_quorum_out():
    member = ONE_DEAD.cluster.etcd.members[0]
    change = Listed(Defragment("Stall", State(Quorum(3, 2)), member, "cp1", False), seen=ONE_DEAD)
    code, said = ending(change)
    assert (code, change.log) == (3, [])
    assert said.startswith("Refused (quorum): without cp1, 1 of 3 voters would be healthy")


def test_a_refusal_under_the_lock_exits_3_only_while_nothing_is_changed():
    assert ending(Listed(JOIN, lock=refuse))[0] == 3
    change = Listed(JOIN, DRAIN, Join=refuse)
    code, said = ending(change)
    assert (code, change.performed) == (1, ["Join"])
    assert said.endswith("Done:\n  Join\nNot done:\n  Drain\nTo continue:\n  kubectl etcd demo")


def test_a_step_that_got_halfway_counts_as_a_change():
    def halfway(change):
        refuse(change)
        raise TryAgain("not yet")

    assert ending(Listed(JOIN, Join=halfway))[0] == 1
    assert ending(Listed(SNAPSHOT, Save=halfway))[0] == 3


def test_a_refusal_that_passes_is_waited_out():
    def passing(change):
        change.objection = Objection("no.") if 3 <= len(change.log) <= 10 else None

    change = Listed(JOIN, DRAIN, look=passing)
    assert run(change) == "Join, Drain"
    assert change.log.count("look") > 5


def test_a_plan_that_changed_during_the_prompt_is_refused():
    change = Listed(DRAIN, lock=lambda change: change.left.append(ERASE))
    code, said = ending(change)
    assert (code, change.performed) == (3, [])
    assert said.startswith("Refused (locked): the cluster changed")


@pytest.mark.parametrize(("answer", "performed"), [(True, ["Drain", "Erase"]), (False, ["Drain"])])
def test_a_step_that_the_plan_did_not_show_is_shown_and_needs_a_yes(answer, performed):
    change = Listed(DRAIN, Drain=lambda change: change.left.append(ERASE))
    operator = Operator(True, answer)
    with contextlib.suppress(Failure):
        run(change, operator)
    assert change.performed == performed
    assert operator.warnings[0].endswith("What is left:\n  Erase")


def test_a_handover_or_a_step_less_is_shown_and_needs_no_yes():
    more = Listed(DRAIN, STOP, Drain=lambda change: change.left.insert(0, HANDOVER))
    less = Listed(DRAIN, STOP, ERASE, Drain=lambda change: change.left.remove(ERASE))
    for change, rest in ((more, "Move, Stop"), (less, "Stop")):
        operator = Operator(True)
        assert run(change, operator) == f"Drain, {rest}"
        assert len(operator.warnings) == 1


def test_stopping_an_api_server_is_more_than_was_shown():
    plain = Defragment("Plain", NOW, HEALTHY.cluster.etcd.members[0], "cp1", False)
    stopping = replace(plain, text="Stopping", stops_api_server=True)

    def turning_into(step):
        return lambda change: setattr(change, "left", [step])

    change = Listed(Compact("Compact", NOW), plain, Compact=turning_into(stopping))
    assert ending(change, Operator(True, False))[0] == 1
    assert change.performed == ["Compact"]
    change = Listed(Compact("Compact", NOW), stopping, Compact=turning_into(plain))
    assert run(change) == "Compact, Plain"


def test_a_long_step_gives_way_to_one_that_has_to_come_first():
    def preparing(change):
        if HANDOVER.text not in change.log:
            change.left.insert(0, HANDOVER)
        assert change.control.judge_again() == JOIN

    assert run(Listed(JOIN, Join=preparing)) == "Move, Join"


def test_a_step_that_never_takes_effect_is_given_up():
    change = Listed(JOIN, Join=raises(TryAgain("not yet")))
    assert ending(change)[1].startswith("This step does not take effect: Join.")
    assert change.performed == ["Join"] * 7


def test_only_a_repeatable_step_is_tried_again_after_a_lost_answer():
    assert run(Listed(JOIN, Join=raises(NoAnswer("silent"), times=1))) == "Join"
    change = Listed(Compact("Compact", NOW), Compact=raises(NoAnswer("silent"), times=1))
    assert ending(change)[0] == 1
    assert change.performed == ["Compact"]


def test_a_run_that_has_lost_the_lock_takes_no_further_step():
    def overtaken(change):
        change.has_lock = False
        refuse(change)

    for event in (overtaken, lambda change: setattr(change, "has_lock", False)):
        change = Listed(JOIN, DRAIN, Join=event)
        assert ending(change)[1].startswith("This run has lost the lock")
        assert change.log[-3:] == ["Join", "look", "unlock"]


@pytest.mark.parametrize(
    ("error", "code", "lead"),
    [
        (KeyError("member"), 1, "This is a fault in kubectl etcd: KeyError: 'member', in event"),
        (Interrupted(), 1, "Interrupted."),
        (Unconfirmed("It may have applied."), 4, "It may have applied."),
    ],
)
def test_any_ending_says_what_was_done_and_what_was_not(error, code, lead):
    found, said = ending(Listed(DRAIN, STOP, Stop=raises(error)))
    assert (found, said[: len(lead)]) == (code, lead)
    assert "Done:\n  Drain\nNot done:\n  Stop\n" in said


@dataclass
class Kept:
    log: list
    intent: None = None
    is_stored: bool = False

    def write(self, lock, intent):
        self.log.append("record")
        self.is_stored = True


def test_the_record_is_stored_before_the_first_step_that_changes_anything():
    change = Listed(SNAPSHOT, JOIN, DRAIN, Drain=raises(Failure("no.")))
    change.record = Kept(change.log)
    assert ending(change)[1].endswith("To drop the operation:\n  kubectl etcd abort")
    assert change.performed == ["Save", "record", "Join", "Drain"]


def test_what_happens_during_a_later_prompt_is_judged_before_the_next_step():
    change = Listed(DRAIN, Drain=lambda change: change.left.append(ERASE))

    class Slow(Operator):
        def confirm(self, question):
            if self.questions:
                refuse(change)
            return super().confirm(question)

    assert ending(change, Slow(True, True))[1].startswith("Refused (alarm)")
    assert change.performed == ["Drain"]


def test_an_abort_goes_on_if_the_learner_is_promoted_during_its_prompt():
    finish = FinishJoin("Finish", NOW, 0)
    change = Listed(UndoJoin("Undo", NOW, 0), lock=lambda change: setattr(change, "left", [finish]))
    assert run(change) == "Finish"
