"""What a plan's steps do to a model cluster, whose `hosts` are in the words of world.py."""

from kubectl_etcd.core.guards import GUARDS, judge_by
from kubectl_etcd.core.guards.case import Case
from kubectl_etcd.core.plan import UNOBSERVABLE, Action
from kubectl_etcd.core.planner import make_plan
from kubectl_etcd.core.verdicts import refusals


class Model:
    """A subclass has `hosts`, `leader`, `intent` and `done`, and can `survey` and `join`."""

    def verdict(self, done):
        """The steps that remain, and the guards that refuse them."""
        survey = self.survey()
        plan = make_plan(survey, self.intent, done)
        verdicts = judge_by(GUARDS, Case(survey, self.intent, plan), ["no-fault-tolerance"])
        return plan.steps, {verdict.guard for verdict in refusals(verdicts)}

    def perform(self, step):
        swap = self.intent.swaps[step.swap]
        old = self.hosts[swap.old.name] if swap.old else None
        match step.action:
            case Action.JOIN:
                self.join(step.swap, swap.new)
            case Action.MOVE_LEADER:
                self.leader = step.member.name
            case Action.STOP:
                old["api"] = False
            case Action.REMOVE_MEMBER:
                assert swap.old.name != self.leader
                old["member"] = False
            case Action.ERASE:
                assert old["member"] is False
                old["blank"] = True
            case Action.DELETE_NODE:
                assert old["member"] is False
                old["node"] = False
        self.done |= {step.key} if step.action in UNOBSERVABLE else set()
