"""What the operator should know about a plan, although no guard refuses it."""

from collections.abc import Iterator
from dataclasses import replace

from kubectl_etcd.commands.membership.guards.leaving import staying_hosts
from kubectl_etcd.core import advice
from kubectl_etcd.core.external.servers import names_members
from kubectl_etcd.core.inheritance import SUPER_ADMIN_CONF, donor_for, flag_files, volume_folders
from kubectl_etcd.core.model.hosts import HostFailure
from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.model.nodes import ENDPOINT, ETCD
from kubectl_etcd.core.model.steps import Erase, Join, RemoveMember, RepointServers
from kubectl_etcd.core.safety.case import Case
from kubectl_etcd.core.safety.quorum import fatal_zones
from kubectl_etcd.core.words import listed


def cautions(case: Case) -> list[str]:
    main = replace(case, plan=case.plan.part(is_events=False))
    joins = _about_lists(case) if case.intent.is_external else _about_joins(case)
    return [*_about_hosts(case), *joins, *_about_settings(case), *_about_the_end(main)]


def _about_lists(case: Case) -> Iterator[str]:
    cluster = case.cluster
    serving = [cp_node.name for cp_node in cluster.cp_nodes if cp_node.serves_api]
    if case.plan.has(RepointServers):
        if len(serving) == 1:
            yield f"{serving[0]} has the only API server, so the API is away while that restarts."
        planes = (s for s in cluster.cp_nodes if s.node and s.node.is_control_plane)
        leaving = {old.address for old in case.intent.departures if old.node_uid}
        if idle := [s.name for s in planes if not s.serves_api and s.address not in leaving]:
            yield f"the API server on {listed(idle)} is not ready, and keeps its old list."
    elif case.plan.has(Join, RemoveMember) and not names_members(cluster):
        yield "the API servers name no member, so whatever leads them to etcd needs changing."


def _about_hosts(case: Case) -> Iterator[str]:
    observation, erased = case.observation, case.leaving(Erase)
    for old in case.departures:
        report, facts = observation.report(old.address), observation.departing_host(old)
        node = case.cluster.node(old.node_uid)
        if node and node.reset_code == "0":
            pass
        elif old not in erased and isinstance(report, HostFailure):
            yield (
                f"{old.name} is left unerased ({report.message.rstrip('.')}). If it ran a node, it "
                "still has the cluster's keys and data: wipe it before it is used again."
            )
        elif any(new.address == old.address for new in case.intent.arrivals):
            pass  # a reinstalled machine, which joins as a newcomer
        elif doubt := observation.doubt(old):
            yield f"the machine at {old.address} is left alone, since {doubt}."
        if old not in erased or not facts:
            continue
        others = staying_hosts(case)
        if SUPER_ADMIN_CONF in facts.files and all(SUPER_ADMIN_CONF not in o.files for o in others):
            yield (
                f"{old.name} has the only super-admin.conf. To make another, run "
                "`kubeadm init phase kubeconfig super-admin` on a node that stays."
            )
        if facts.old_data:
            yield f"{old.name} keeps {listed(facts.old_data)}, with Secrets. Delete that yourself."
        if old.was_rival or case.cluster.etcd.has_rival_at(old.address):
            yield f"{old.name} may have writes of its own, so its etcd data is set aside on it."


def _about_joins(case: Case) -> Iterator[str]:
    config = case.cluster.config
    for replacement, new in case.joins:
        if new.host or not config:
            continue
        donor = donor_for(case.observation, case.intent, replacement)
        needs = sorted({*flag_files(config), *volume_folders(config)})
        needs += [f"the static pod {addon.file}" for addon in donor[1].addons] if donor else []
        if needs:
            yield f"the join does not bring {listed(needs)}: put each on the new node yourself."
    endpoint = case.cluster.reference(ENDPOINT)
    for cp_node in case.cluster.cp_nodes if endpoint and case.joins else ():
        if endpoint and cp_node.address in endpoint.addresses and not case.intent.departures:
            yield (
                f"the endpoint leads to {cp_node.name} alone, so clients gain nothing from more "
                f"nodes. Move it with `{advice.SET_ENDPOINT}`."
            )
    if case.intent.survived_any_zone and any(not new.zone for _, new in case.joins):
        yield "the new node's zone is not known, so zones are not checked. Give it with --zone."


def _about_settings(case: Case) -> Iterator[str]:
    for replacement in case.intent.replacements:
        old, new = replacement.old, replacement.new
        if not (old and new and new.carried and new.stage is Stage.PLANNED):
            continue
        node, member = case.cluster.node(old.node_uid), case.cluster.etcd.member(old.member_id)
        is_up = case.observation.departing_host(old) or (node and node.is_up)
        down = [name for name, pod in node.pods.items() if not pod.ready] if node else []
        down = [ETCD] if member and member.is_dead else down
        if is_up and (suspects := [name for name in down if new.carried.of(name)]):
            yield (
                f"{old.name}'s {listed(suspects)} is not ready, and {new.label} gets its settings. "
                f"If one of them is the cause, take it out on {old.name} first."
            )


def _about_the_end(case: Case) -> Iterator[str]:
    if not case.plan.has(Join, RemoveMember):
        return
    end = case.plan.steps[-1].after
    voters = end.quorum.voters
    if voters and voters % 2 == 0:
        yield f"{voters} voters survive no more failures than {voters - 1}."
    if voters > 1 and not case.intent.survived_any_zone and (fatal := fatal_zones(end.zones)):
        yield f"afterwards, {advice.zone_arithmetic(end.zones, fatal)}"
