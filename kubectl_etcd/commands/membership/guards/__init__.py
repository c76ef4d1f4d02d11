"""The guards on a change of members and nodes."""

from kubectl_etcd.commands.membership.guards import external, joining, leaving, members, settings
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.safety import cluster_guards
from kubectl_etcd.core.safety.case import Case, Guard, on_each_etcd, on_main
from kubectl_etcd.core.safety.judge import Guards

GUARDS: dict[str, tuple[Guard, ...]] = {
    "split-brain": (cluster_guards.split_brain,),
    "unhealthy-member": (members.unhealthy_member,),
    "pending-learner": (members.pending_learner,),
    "last-member": (members.last_member,),
    "last-api-server": (members.last_api_server,),
    "locked": (cluster_guards.locked,),
    "api-unavailable": (cluster_guards.api_unavailable,),
    "unsupported-version": (cluster_guards.unsupported_version,),
    "alarm": (cluster_guards.alarm,),
    "ambiguous-target": (cluster_guards.ambiguous_target,),
    "host-access": (leaving.host_access, joining.host_access),
    "wrong-host": (leaving.wrong_host, joining.wrong_host),
    "last-key": (leaving.last_key,),
    "snapshot": (cluster_guards.snapshot,),
    "no-endpoint": (settings.no_endpoint,),
    "address-mismatch": (settings.address_mismatch,),
    "name-taken": (joining.name_taken,),
    "host-unfit": (joining.host_unfit,),
    "port-blocked": (joining.port_blocked,),
    "leftovers": (joining.leftovers,),
    "config-drift": (settings.config_drift,),
    "node-specific-config": (settings.node_specific_config,),
    "missing-files": (joining.missing_files,),
    "no-fault-tolerance": (members.no_fault_tolerance,),
    "zone-loss": (members.zone_loss,),
    "endpoint-pinned": (leaving.endpoint_pinned,),
    "load-balancer": (leaving.load_balancer,),
    "drain-data": (leaving.drain_data,),
    "disruption-budget": (leaving.disruption_budget,),
    "managed-cluster": (cluster_guards.managed_cluster,),
}


# Where they are the same for both, a guard sees each etcd cluster as if it were the only one.
EXTERNAL_GUARDS = {
    **GUARDS,
    **{guard: tuple(map(on_each_etcd, GUARDS[guard])) for guard in external.FOR_EACH_ETCD},
    **{guard: tuple(map(external.on_nodes, GUARDS[guard])) for guard in external.FOR_NODES},
    **{guard: tuple(map(on_main, GUARDS[guard])) for guard in external.FOR_MAIN},
    **external.OWN,
}


def guards_for(intent: Intent) -> Guards[Case]:
    return EXTERNAL_GUARDS if intent.is_external else GUARDS
