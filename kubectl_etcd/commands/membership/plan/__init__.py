"""The steps that remain, from what is observed now. Planning again after each step is resuming."""

from kubectl_etcd.commands.membership.plan import external, stacked
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Done, Plan


def make_plan(
    observation: Observation, intent: Intent, done: Done = (), *, has_hook: bool = False
) -> Plan:
    """`done` holds the steps that leave no trace to observe. Repeating one does no harm."""
    planner = external.make_plan if intent.is_external else stacked.make_plan
    return planner(observation, intent, done, has_hook=has_hook)
