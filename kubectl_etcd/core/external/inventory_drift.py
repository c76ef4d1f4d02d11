"""Keeping an inventory in step with the cluster, so that Kubespray's next run agrees with it."""

import re
from collections.abc import Iterator

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Intent, Role
from kubectl_etcd.core.model.inventory import CONTROL_PLANE_GROUP, ETCD_GROUP
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import command

GROUPS = {Role.ETCD: ETCD_GROUP, Role.CONTROL_PLANE: CONTROL_PLANE_GROUP}


def drift(cluster: Cluster) -> Iterator[Objection]:
    inventory = cluster.inventory
    for role, group in inventory.groups.items() if inventory.machines else ():
        if role is Role.CONTROL_PLANE and not cluster.config:
            continue
        cp_nodes = [
            cp_node
            for cp_node in cluster.cp_nodes
            if (
                cp_node.member
                if role is Role.ETCD
                else cp_node.node and cp_node.node.is_control_plane
            )
        ]
        what = "etcd member" if role is Role.ETCD else "control-plane Node"
        flags = ("--role", role) if cluster.is_external else ()
        for cp_node in (s for s in cp_nodes if all(machine.name != s.alias for machine in group)):
            yield Objection(
                f"the {what} {cp_node.name} ({cp_node.address}) is not in the inventory's group "
                f"{GROUPS[role]}. Put it there; or if it is not meant to be:",
                command("remove", cp_node.name, *flags),
            )
        for machine in (m for m in group if all(cp_node.alias != m.name for cp_node in cp_nodes)):
            yield Objection(
                f"{machine.name} is in the inventory's group {GROUPS[role]}, and has no {what}. "
                "Take it out; or before Kubespray runs again:",
                command("add", machine.name, *flags),
            )
    for host, name in misnamed(cluster, list(inventory.member_names)).items():
        yield Objection(
            f"the member on {host} is {name}, and Kubespray would call it "
            f"{inventory.member_names[host]}. Give that host the variable:",
            f"etcd_member_name={name}",
        )


def misnamed(cluster: Cluster, order: list[str]) -> dict[str, str]:
    """The true names of those whose place in this order would give them another."""
    names = {cp_node.alias: cp_node.member.name for cp_node in cluster.cp_nodes if cp_node.member}
    found = {}
    for place, host in enumerate(order if cluster.is_external else (), 1):
        machine = cluster.inventory.named(host)
        if (name := names.get(host)) and name != (
            (machine and machine.member_name) or f"etcd{place}"
        ):
            found[host] = name
    return found


def inventory_change(observation: Observation, intent: Intent) -> str:
    """Empty where nothing points to Kubespray, or nothing is to be changed."""
    cluster, lines = observation.cluster, []
    inventory = cluster.inventory
    is_numbered = any(re.fullmatch(r"etcd\d+", member.name) for member in cluster.etcd.members)
    if not inventory.machines and not (cluster.is_external and is_numbered):
        return ""
    order = [machine.name for machine in inventory.etcd]
    for replacement in (
        replacement for replacement in intent.replacements if not replacement.in_place
    ):
        if old := replacement.old:
            machine = inventory.find(old.name, old.address)
            had = {Role.ETCD: old.member_id is not None, Role.CONTROL_PLANE: old.node_uid}
            for role in (
                r
                for r in Role
                if had[r] and (machine in inventory.groups[r] or not inventory.machines)
            ):
                name = machine.name if machine else old.address
                lines.append(f"[{GROUPS[role]}] take out {name}")
                order = [host for host in order if host != name or role is not Role.ETCD]
        if new := replacement.new:
            machine = inventory.find(new.name, new.address)
            for role in (role for role in new.roles if machine not in inventory.groups[role]):
                entry = (
                    machine.name
                    if machine
                    else f"{new.name} ansible_host={new.address} ip={new.address}"
                )
                is_named = role is Role.ETCD and new.member_name
                lines.append(
                    f"[{GROUPS[role]}] add {entry}"
                    + f" etcd_member_name={new.member_name}" * bool(is_named)
                )
    pinned = misnamed(cluster, order)
    lines += [
        f"[{ETCD_GROUP}] give {host} etcd_member_name={name}" for host, name in pinned.items()
    ]
    if not inventory.machines and any(old.member_id for old in intent.departures):
        lines.append(f"[{ETCD_GROUP}] give each host that stays its present etcd_member_name")
    return "\nBefore Kubespray runs again, change its inventory:" * bool(lines) + "".join(
        f"\n  {line}" for line in lines
    )
