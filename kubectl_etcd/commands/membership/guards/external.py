"""Guards where etcd is external. Most are the stacked ones, shown their part of the case."""

from collections.abc import Iterator
from dataclasses import replace

from kubectl_etcd.commands.membership.guards import joining, leaving
from kubectl_etcd.core import advice
from kubectl_etcd.core.external.pattern import pattern_for
from kubectl_etcd.core.external.servers import main_urls
from kubectl_etcd.core.inheritance import is_within
from kubectl_etcd.core.model.addresses import host_of, is_loopback
from kubectl_etcd.core.model.hosts import HostFacts, HostFailure, HostReport, is_foreign
from kubectl_etcd.core.model.intent import Arrival, Replacement, Role, Stage
from kubectl_etcd.core.model.nodes import API_SERVER, ETCD
from kubectl_etcd.core.model.steps import (
    Erase,
    Join,
    JoinNode,
    NodeStep,
    RepointServers,
    Stop,
    Uninstall,
)
from kubectl_etcd.core.safety.case import Case, Guard, Remarks, on_main
from kubectl_etcd.core.safety.manifest_copies import about_copies
from kubectl_etcd.core.safety.quorum_guard import events_quorum
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection
from kubectl_etcd.core.words import command, listed

FOR_EACH_ETCD = ("split-brain", "unhealthy-member", "pending-learner", "last-member", "alarm")
FOR_MAIN = ("no-fault-tolerance", "zone-loss", "address-mismatch")
FOR_NODES = ("no-endpoint", "config-drift", "node-specific-config")


class _NodeCase(Case):
    @property
    def joins(self) -> list[tuple[Replacement, Arrival]]:
        replacements = (self.intent.replacements[step.index] for step in self.plan.having(JoinNode))
        return [(replacement, replacement.new) for replacement in replacements if replacement.new]


def on_nodes(guard: Guard) -> Guard:
    """A member on a host that joins the control plane is no obstacle to that."""

    def without_member(report: HostReport) -> HostReport:
        return report.as_node if isinstance(report, HostFacts) else report

    def judged(case: Case) -> Remarks:
        observation, etcd = case.observation, case.cluster.etcd
        hosts = {new.address for new in case.intent.arrivals}
        others = tuple(m for m in etcd.members if hosts.isdisjoint(m.all_addresses))
        seen = replace(
            observation,
            cluster=replace(case.cluster, etcd=replace(etcd, members=others)),
            hosts={
                at: without_member(r) if at in hosts else r for at, r in observation.hosts.items()
            },
            newcomers={
                host: without_member(report) for host, report in observation.newcomers.items()
            },
        )
        return guard(_NodeCase(seen, case.intent, case.plan))

    return judged


def _new_members(case: Case) -> Iterator[tuple[Replacement, Arrival, HostFacts]]:
    return joining.examined(replace(case, plan=case.plan.part(is_events=False)))


def _events_answer(case: Case) -> Remarks:
    if case.cluster.events_error and case.intent.replacements:
        yield advice.without_events(case.cluster)


def _last_api_server(case: Case) -> Remarks:
    for step in case.plan.having(Stop, Erase):
        if not step.after.api_servers and (old := case.intent.departure(step.index)):
            yield Objection(
                f"without {old.name}, no API server would be ready.\nAdd another first:",
                command("add", "HOST", "--role", Role.CONTROL_PLANE),
            )


def _keeps_its_etcd(case: Case) -> Remarks:
    """Of each API server that stays, and whose list the plan cannot or will not change."""
    cluster, etcd = case.cluster, case.cluster.etcd
    if not any(member.is_healthy_voter for member in case.leaving_members):
        return
    known = {at for member in etcd.members for at in member.all_addresses}
    staying = [m for m in etcd.voters if m.is_healthy_voter and not case.intent.is_leaving(m)]
    leaving = {old.node_uid for old in case.intent.departures}
    for cp_node in cluster.cp_nodes:
        node = cp_node.node
        if not node or not node.is_up or API_SERVER not in node.pods or node.uid in leaving:
            continue
        urls = main_urls(node.pods[API_SERVER].flags)
        hosts = set(map(host_of, urls))
        reached = hosts | (cp_node.all_addresses if any(map(is_loopback, hosts)) else set())
        is_repointed = cp_node.serves_api and hosts & known
        if not is_repointed and not any(reached & set(m.all_addresses) for m in staying):
            why = (
                "names no member by its address"
                if cp_node.serves_api
                else "is not ready for a new list"
            )
            yield Objection(
                f"the API server on {node.name} uses {listed(urls)}, and {why}, so it may be left "
                "without etcd.\nSee that its --etcd-servers leads to a member that stays.",
                acceptable=True,
            )


def _layout(case: Case) -> Remarks:
    """Only what was read from a host is copied to another, or taken off it."""
    observation = case.observation
    for step in case.plan.having(Join) if observation.is_wanted else ():
        new = case.intent.replacements[step.index].new
        voters = [cp_node for cp_node in case.cluster.cp_nodes if cp_node.is_healthy_voter]
        is_reached = any(not isinstance(observation.report(s.address), HostFailure) for s in voters)
        if new and is_reached and not pattern_for(observation, new, is_events=step.is_events):
            yield Objection(
                "no healthy member runs with TLS as a static pod, or as a systemd unit with "
                "/etc/etcd.env and no container, so there is none to model a new one on.\n"
                "Use the tool that installed it."
            )
    config = case.cluster.config
    resets: list[NodeStep] = [*case.plan.having(Erase), *case.plan.having(JoinNode)]
    for reset in resets if config else ():
        replacement = case.intent.replacements[reset.index]
        old, new = (replacement.old, None) if isinstance(reset, Erase) else (None, replacement.new)
        facts = (
            observation.report(old.address) if old else observation.report_on_newcomer(replacement)
        )
        own = facts.installation() if isinstance(facts, HostFacts) else None
        if new and Role.ETCD in new.roles and (pattern := pattern_for(observation, new)):
            own = pattern[1].installation()
        is_needed = not old or old.keeps is Role.ETCD
        at = set(facts.addresses) if isinstance(facts, HostFacts) else set()
        members = case.cluster.all_members
        if is_needed and not own and any(at & set(member.all_addresses) for member in members):
            yield Objection(
                f"{old.name if old else new and new.label} runs a member in a way that is not "
                "known, so `kubeadm reset` might take its files.\nUse the tool that installed it."
            )
        if (
            config
            and own
            and is_needed
            and (not own.unit or is_within(own.ca_file, config.pki_dir))
        ):
            yield Objection(
                f"on {old.name if old else new and new.label}, `kubeadm reset` would take the "
                "member's manifest or certificates with it.\nKeep the two roles on separate hosts."
            )


def _host_access(case: Case) -> Remarks:
    observation = case.observation
    if not observation.is_wanted:
        yield NotChecked("no host was examined")
        return
    needed: list[tuple[str, HostReport]] = []
    for step in case.plan.having(Join, JoinNode):
        replacement = case.intent.replacements[step.index]
        if replacement.new and not replacement.new.host:
            yield Objection("with external etcd there is no join command to print.\nName a host.")
        elif replacement.new:
            needed.append(
                (
                    f"{replacement.new.host} cannot be joined",
                    observation.report_on_newcomer(replacement),
                )
            )
    for cp_node in case.cluster.cp_nodes if case.plan.having(RepointServers) else ():
        if cp_node.serves_api and not observation.proved_host(cp_node):
            report = observation.report(cp_node.address)
            why = report.message if isinstance(report, HostFailure) else "it is another machine."
            yield Objection(f"{cp_node.name}'s API server cannot be given a new list: {why}")
    for old in case.departures:
        if case.cluster.is_alive(old):
            needed.append((f"{old.name} cannot be stopped", observation.report(old.address)))
    voters = [cp_node for cp_node in case.cluster.cp_nodes if cp_node.is_healthy_voter]
    if case.plan.having(Join) and not any(map(observation.proved_host, voters)):
        needed.append(("no member's host can be read", observation.report(voters[0].address)))
    for lead, report in needed:
        if isinstance(report, HostFailure):
            yield Objection(f"{lead}: {report.message}\nExternal etcd is changed over SSH.")


def _last_key(case: Case) -> Remarks:
    for step in case.plan.having(Uninstall):
        old = case.intent.replacements[step.index].old
        facts = case.observation.departing_host(old) if old else None
        if (
            not old
            or not facts
            or not facts.has_etcd_ca_key
            or (old.keeps and facts.node_leftovers)
        ):
            continue
        cp_nodes = (
            s for s in case.cluster.cp_nodes if s.is_healthy_voter and s.address != old.address
        )
        others = filter(None, map(case.observation.proved_host, cp_nodes))
        is_passed_on = case.plan.before(step).has(Join)
        if not is_passed_on and not any(other.has_etcd_ca_key for other in others):
            key = facts.installations[0].ca_key_file
            yield Objection(
                f"{old.name} has the only copy of {key} that was found.\n"
                "Copy it to the same path on a member that stays, and run this again."
            )


def _name_taken(case: Case) -> Remarks:
    cluster, joins = case.cluster, list(_new_members(case))
    if len({new.address for _, new, _ in joins}) < len(joins):
        yield Objection(f"{listed(str(new.host) for _, new, _ in joins)} share an address.")
    for replacement, new, facts in joins:
        for member in cluster.etcd.members:
            is_here = not set(member.all_addresses).isdisjoint(facts.addresses)
            gives_way = case.intent.is_leaving(member) and (member.is_dead or replacement.in_place)
            if is_here and not gives_way and not case.intent.brought(member, cluster.etcd):
                yield Objection(
                    f"{new.host} has the address of member {member.hex_id}.\nTo rebuild that one:",
                    command("replace", cluster.target_for(member), "--in-place"),
                )


def _host_unfit(case: Case) -> Remarks:
    for _, new, facts in _new_members(case):
        if not facts.has_systemd:
            yield Objection(f"{new.host} does not run systemd.")
        yield from joining.clock(case, new, facts)
        if not (pattern := pattern_for(case.observation, new)):
            continue
        cp_node, donor = pattern
        if all(own.unit for own in donor.installations):
            if facts.architecture != donor.architecture:
                yield Objection(
                    f"{new.host} is {facts.architecture}, and {cp_node.name}'s etcd is for "
                    f"{donor.architecture}.\nChoose a host of the same kind."
                )
        elif not facts.has_kubelet:
            yield Objection(f"{new.host} has no kubelet to run a static pod. Install one first.")
        elif facts.node_leftovers:
            yield Objection(f"{new.host} is, or was, a Node. A member needs a kubelet of its own.")


def _manifest_copies(case: Case) -> Remarks:
    """One would keep an API server on its old list, or a member running."""
    for cp_node in case.cluster.cp_nodes if case.plan.having(RepointServers) else ():
        if cp_node.serves_api and (facts := case.observation.proved_host(cp_node)):
            yield from about_copies(cp_node.name, API_SERVER, facts.manifest_copies)
    for old in case.leaving(Uninstall):
        if facts := case.observation.departing_host(old):
            has_own = bool(facts.installations)
            yield from about_copies(old.name, ETCD, facts.manifest_copies, has_own=has_own)
    for _, new, facts in _new_members(case):
        yield from about_copies(new.label, ETCD, facts.manifest_copies)


def _leftovers(case: Case) -> Remarks:
    for replacement, new, facts in _new_members(case):
        found = [*(own.file for own in facts.installations), *facts.member_data]
        lead = f"{new.host} has {listed(found or ['a running etcd'])}."
        is_anothers = facts.etcd_ca_pins and not case.observation.has_own_member(facts)
        if is_anothers or is_foreign(facts, case.cluster.own_pins):
            yield Objection(
                f"{new.host} belongs to another cluster. Take it out of that one first."
            )
        elif facts.runs_etcd and not facts.installations:
            yield Objection(f"{lead}\nThat etcd is not this cluster's. Stop it first.")
        elif found and not replacement.in_place and new.stage is Stage.PLANNED:
            message = f"{lead}\nThe join would stop that member, and set its data aside."
            yield Objection(message, acceptable=True)


def _missing_files(case: Case) -> Remarks:
    for _, new, _ in _new_members(case):
        if (pattern := pattern_for(case.observation, new)) and not pattern[1].has_etcd_ca_key:
            cp_node, donor = pattern
            yield Objection(
                f"no healthy member has {donor.installations[0].ca_key_file}, which signs a new "
                f"one's certificates.\nCopy it to {cp_node.name} first."
            )


def _port_blocked(case: Case) -> Remarks:
    if case.plan.has(Join, JoinNode) and case.observation.blocked:
        yield advice.about_blocked(case.observation.blocked)


def _of_donor(case: Case) -> Remarks:
    """The stacked guard, for all that `_host_access` has not said."""
    if all(
        isinstance(case.observation.report_on_newcomer(replacement), HostFacts)
        for replacement, _ in case.joins
    ):
        yield from joining.host_access(case)


OWN: dict[str, tuple[Guard, ...]] = {
    "quorum": (events_quorum, _events_answer),
    "last-api-server": (_last_api_server, _keeps_its_etcd),
    "host-access": (_host_access, on_nodes(_of_donor)),
    "wrong-host": (leaving.wrong_host, on_main(joining.wrong_host), on_nodes(joining.wrong_host)),
    "last-key": (leaving.last_key, _last_key),
    "name-taken": (_name_taken, on_nodes(joining.name_taken)),
    "host-unfit": (_host_unfit, _manifest_copies, on_nodes(joining.host_unfit)),
    "port-blocked": (_port_blocked,),
    "leftovers": (_leftovers, on_nodes(joining.leftovers)),
    "missing-files": (_missing_files, on_nodes(joining.missing_files)),
    "external-etcd": (_layout,),
}
