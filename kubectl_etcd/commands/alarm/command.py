"""`alarm disarm` as the engine sees it."""

from collections.abc import Sequence

from kubectl_etcd.commands.alarm.guards import DISARM_GUARDS
from kubectl_etcd.commands.alarm.plan import plan_disarm
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.model.steps import Disarm
from kubectl_etcd.core.safety.alarm_guards import AlarmCase
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.engine.start import started
from kubectl_etcd.engine.under_alarm import UnderAlarm
from kubectl_etcd.steps.disarm import disarm
from kubectl_etcd.steps.members import Members


def alarm_disarm(access: Access, options: Options, reporter: Reporter) -> str:
    with started(access, options, reporter) as (engine, clusters, cluster):
        if not cluster.etcd.alarms:
            return "Nothing to do: no alarm is raised."
        return engine.run(_DisarmAll(clusters, cluster, "alarm", "disarm", *options.words))


class _DisarmAll(UnderAlarm):
    guards = DISARM_GUARDS

    def plan(self) -> tuple[Plan, AlarmCase]:
        observation = self.observer.seen
        plan = plan_disarm(observation.cluster, self.raised, self.done)
        return plan, AlarmCase(observation, self.intent, plan, True, self.digests)

    def question(self) -> str:
        return "Disarm it in"

    def perform(self, step: Step, control: Control) -> None:
        assert isinstance(step, Disarm)
        members = Members.of(control, self.observer, self.intent, self.connections)
        disarm(step, control, members, self.observer)

    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        if self.observer.cluster.etcd.alarms:
            raise Failure("The alarm was disarmed, but an alarm is raised again.")
        return "No alarm is raised, and etcd takes writes again."
