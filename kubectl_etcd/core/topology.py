"""The seam between stacked and external etcd: how a change is planned and judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from kubectl_etcd.core import planner
from kubectl_etcd.core.external import planner as external_planner
from kubectl_etcd.core.guards import EXTERNAL_GUARDS, GUARDS
from kubectl_etcd.core.guards.case import Guard
from kubectl_etcd.core.intent import Intent
from kubectl_etcd.core.plan import Done, Plan
from kubectl_etcd.core.survey import Survey


class Planner(Protocol):
    def __call__(self, survey: Survey, intent: Intent, done: Done, *, has_hook: bool) -> Plan: ...


@dataclass(frozen=True)
class Topology:
    plan: Planner
    guards: Mapping[str, tuple[Guard, ...]]


def topology(*, is_external: bool) -> Topology:
    if is_external:
        return Topology(external_planner.make_plan, EXTERNAL_GUARDS)
    return Topology(planner.make_plan, GUARDS)
