"""Every guard by its ID, which is part of the interface. docs/safety.md lists them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from kubectl_etcd.core.guards import external, joining, leaving, membership, settings, standing
from kubectl_etcd.core.guards.case import Guard, Remarks
from kubectl_etcd.core.guards.rescuing import RESCUE_GUARDS
from kubectl_etcd.core.guards.upkeep import CURE_GUARDS, DEFRAG_GUARDS, DISARM_GUARDS
from kubectl_etcd.core.verdicts import NotChecked, Objection, Outcome, Verdict

C = TypeVar("C")
GUARDS: dict[str, tuple[Guard, ...]] = {
    "split-brain": (standing.split_brain,),
    "quorum": (membership.quorum,),
    "unhealthy-member": (membership.unhealthy_member,),
    "pending-learner": (membership.pending_learner,),
    "last-member": (membership.last_member,),
    "last-api-server": (membership.last_api_server,),
    "locked": (standing.locked,),
    "api-unavailable": (standing.api_unavailable,),
    "unsupported-version": (standing.unsupported_version,),
    "alarm": (standing.alarm,),
    "ambiguous-target": (standing.ambiguous_target,),
    "host-access": (leaving.host_access, joining.host_access),
    "wrong-host": (leaving.wrong_host, joining.wrong_host),
    "last-key": (leaving.last_key,),
    "snapshot": (standing.snapshot,),
    "no-endpoint": (settings.no_endpoint,),
    "address-mismatch": (settings.address_mismatch,),
    "name-taken": (joining.name_taken,),
    "host-unfit": (joining.host_unfit,),
    "port-blocked": (joining.port_blocked,),
    "leftovers": (joining.leftovers,),
    "config-drift": (settings.config_drift,),
    "node-specific-config": (settings.node_specific_config,),
    "missing-files": (joining.missing_files,),
    "no-fault-tolerance": (membership.no_fault_tolerance,),
    "zone-loss": (membership.zone_loss,),
    "endpoint-pinned": (leaving.endpoint_pinned,),
    "load-balancer": (leaving.load_balancer,),
    "drain-data": (leaving.drain_data,),
    "disruption-budget": (leaving.disruption_budget,),
    "managed-cluster": (standing.managed_cluster,),
}
# Where they are the same for both, a guard sees each etcd cluster as if it were the only one.
EXTERNAL_GUARDS = {
    **GUARDS,
    **{guard: tuple(map(external.on_each_etcd, GUARDS[guard])) for guard in external.FOR_EACH_ETCD},
    **{guard: tuple(map(external.on_nodes, GUARDS[guard])) for guard in external.FOR_NODES},
    **{guard: tuple(map(external.on_main, GUARDS[guard])) for guard in external.FOR_MAIN},
    **external.OWN,
}
GUARD_IDS = tuple(
    {**EXTERNAL_GUARDS, **DEFRAG_GUARDS, **DISARM_GUARDS, **CURE_GUARDS, **RESCUE_GUARDS}
)


def judge_by(
    guards: Mapping[str, Sequence[Callable[[C], Remarks]]], case: C, accepted: Collection[str]
) -> tuple[Verdict, ...]:
    return tuple(
        _verdict(guard, [remark for check in checks for remark in check(case)], guard in accepted)
        for guard, checks in guards.items()
    )


def _verdict(guard: str, remarks: list[Objection | NotChecked], is_accepted: bool) -> Verdict:
    objections = tuple(dict.fromkeys(r for r in remarks if isinstance(r, Objection)))
    standing_ones = tuple(o for o in objections if not (is_accepted and o.acceptable))
    if standing_ones:
        return Verdict(guard, Outcome.REFUSED, standing_ones)
    if objections:
        return Verdict(guard, Outcome.ACCEPTED, objections)
    gaps = [remark.reason for remark in remarks if isinstance(remark, NotChecked)]
    return (
        Verdict(guard, Outcome.NOT_CHECKED, note=gaps[0])
        if gaps
        else Verdict(guard, Outcome.PASSED)
    )
