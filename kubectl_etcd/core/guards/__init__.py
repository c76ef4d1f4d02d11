"""Every guard by its ID, which is part of the interface. docs/safety.md lists them."""

from collections.abc import Collection

from kubectl_etcd.core.guards import joining, leaving, membership, standing
from kubectl_etcd.core.guards.case import Case, Guard
from kubectl_etcd.core.verdicts import NotChecked, Objection, Outcome, Verdict

GUARDS: dict[str, tuple[Guard, ...]] = {
    "split-brain": (standing.split_brain,),
    "quorum": (membership.quorum,),
    "unhealthy-member": (membership.unhealthy_member,),
    "pending-learner": (membership.pending_learner,),
    "last-member": (membership.last_member,),
    "last-api-server": (membership.last_api_server,),
    "locked": (standing.locked,),
    "api-unavailable": (standing.api_unavailable,),
    "external-etcd": (standing.external_etcd,),
    "unsupported-version": (standing.unsupported_version,),
    "alarm": (standing.alarm,),
    "ambiguous-target": (standing.ambiguous_target,),
    "host-access": (leaving.host_access, joining.host_access),
    "wrong-host": (leaving.wrong_host, joining.wrong_host),
    "last-key": (leaving.last_key,),
    "snapshot": (standing.snapshot,),
    "no-endpoint": (joining.no_endpoint,),
    "name-taken": (joining.name_taken,),
    "host-unfit": (joining.host_unfit,),
    "leftovers": (joining.leftovers,),
    "config-drift": (joining.config_drift,),
    "missing-files": (joining.missing_files,),
    "no-fault-tolerance": (membership.no_fault_tolerance,),
    "zone-loss": (membership.zone_loss,),
    "endpoint-pinned": (leaving.endpoint_pinned,),
    "drain-data": (leaving.drain_data,),
    "disruption-budget": (leaving.disruption_budget,),
    "managed-cluster": (standing.managed_cluster,),
}


def judge(case: Case, accepted: Collection[str] = ()) -> tuple[Verdict, ...]:
    return tuple(_verdict(guard, case, guard in accepted) for guard in GUARDS)


def _verdict(guard: str, case: Case, is_accepted: bool) -> Verdict:
    remarks = [remark for check in GUARDS[guard] for remark in check(case)]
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
