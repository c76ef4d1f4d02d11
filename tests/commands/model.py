"""What a plan's steps do to a model cluster, whose `hosts` are in the words of world.py."""

from kubectl_etcd.commands.membership.guards import GUARDS
from kubectl_etcd.commands.membership.plan import make_plan
from kubectl_etcd.core.model.plan import Action
from kubectl_etcd.core.safety.case import Case
from kubectl_etcd.core.safety.judge import judge
from kubectl_etcd.core.safety.verdicts import refusals


class Model:
    """A subclass has `hosts`, `leader`, `intent`, `done`, `observation()` and `join()`."""

    def verdict(self, done):
        """The steps that remain, and the guards that refuse them."""
        observation = self.observation()
        plan = make_plan(observation, self.intent, done)
        verdicts = judge(GUARDS, Case(observation, self.intent, plan), ["no-fault-tolerance"])
        return plan.steps, {verdict.guard for verdict in refusals(verdicts)}

    def perform(self, step):
        index = getattr(step, "index", 0)
        replacement = self.intent.replacements[index]
        old = self.hosts[replacement.old.name] if replacement.old else None
        match step.action:
            case Action.JOIN:
                self.join(index, replacement.new)
            case Action.MOVE_LEADER:
                self.leader = step.to.name
            case Action.STOP:
                old["api"] = False
            case Action.REMOVE_MEMBER:
                assert replacement.old.name != self.leader
                old["member"] = False
            case Action.ERASE:
                assert old["member"] is False
                old["blank"] = True
            case Action.DELETE_NODE:
                assert old["member"] is False
                old["node"] = False
        self.done |= set() if step.is_observable else {step.key}
