"""Guards on a host that joins."""

from collections.abc import Iterator

from kubectl_etcd.core import advice, fitness
from kubectl_etcd.core.inheritance import donor_for, inheritance
from kubectl_etcd.core.model.hosts import HostFacts, HostFailure, is_foreign
from kubectl_etcd.core.model.intent import Arrival, Replacement, Stage
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.nodes import Node
from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection
from kubectl_etcd.core.settings.copies import holder_of, is_there
from kubectl_etcd.core.words import command, listed, release_of

# Well above what a slow SSH link adds to the reading.
MOST_SKEW_SECONDS = 15


def examined(case: Case) -> Iterator[tuple[Replacement, Arrival, HostFacts]]:
    for replacement, new in case.joins:
        if isinstance(facts := case.observation.report_on_newcomer(replacement), HostFacts):
            yield replacement, new, facts


def unexamined(case: Case) -> Iterator[NotChecked]:
    if len(list(examined(case))) < len(case.joins):
        yield NotChecked("the new host was not examined")


def host_access(case: Case) -> Remarks:
    if not case.observation.is_wanted:
        yield NotChecked("no host was examined")
        return
    for replacement, new in case.joins:
        if not new.host:
            continue
        report = case.observation.report_on_newcomer(replacement)
        if isinstance(report, HostFailure):
            yield Objection(
                f"{new.host} cannot be joined: {report.message}\n"
                "Fix the access, or name no host, to get a join command that you run yourself."
            )
        elif report.is_through_pod:
            yield Objection(
                f"{new.host} is reached by a pod, which its reset would end.\n"
                "Give SSH access to it, or remove it and then add it with the printed join command."
            )
        elif _lacks_donor(case, replacement):
            reports = case.observation.hosts.values()
            failures = [other.message for other in reports if isinstance(other, HostFailure)]
            why = failures[0] if failures else "none of them is proved to be its Node's machine."
            yield Objection(f"no healthy node can give {new.label} the cluster's keys: {why}")


def _lacks_donor(case: Case, replacement: Replacement) -> bool:
    is_alone = replacement.in_place and len(case.cluster.etcd.voters) == 1 and case.leaving_members
    has_donor = case.observation.has_untried_hosts or donor_for(
        case.observation, case.intent, replacement
    )
    return not is_alone and not has_donor


def wrong_host(case: Case) -> Remarks:
    for replacement, new, facts in examined(case):
        if new.machine_id and facts.machine_id != new.machine_id:
            yield Objection(
                f"{new.host} had machine ID {new.machine_id} when this began, and now has "
                f"{facts.machine_id}.\nDrop the operation, and then start it again:",
                command("abort"),
            )
        elif new.address not in facts.addresses:
            problem = (
                f"does not have the address {new.address}"
                if new.address
                else "has no route to the members"
            )
            yield Objection(
                f"{new.host} {problem}; it has {listed(facts.addresses)}.\n"
                "Choose one with --address."
            )
        elif new.stage is Stage.PLANNED:
            yield from _confusion_with_departures(case, replacement, new, facts)


def _confusion_with_departures(
    case: Case, replacement: Replacement, new: Arrival, facts: HostFacts
) -> Remarks:
    if replacement.in_place and replacement.old:
        # A blank machine at the old address has been reinstalled, and there is nothing to erase.
        if facts.leftovers and (doubt := case.observation.doubt(replacement.old)):
            yield Objection(
                f"the machine at {replacement.old.address} is not {replacement.old.name}: {doubt}."
            )
        return
    for old in case.intent.departures:
        is_same = old.address in facts.addresses and case.observation.departing_host(old)
        if is_same and (facts.leftovers or old.node_uid):
            yield Objection(
                f"{new.host} is {old.name}'s own machine. To erase it and join it again:",
                command("replace", old.name, "--in-place"),
            )


def _is_ours(case: Case, new: Arrival, node: Node) -> bool:
    is_same = (node.name, node.machine_id) == (new.name, new.machine_id)
    is_joining = node.is_control_plane or case.intent.newcomer(new, case.cluster.etcd)
    return is_same and new.stage is not Stage.PLANNED and bool(is_joining or not node.ready)


def _gives_way(case: Case, replacement: Replacement, holder: Member | Node) -> bool:
    """Whether the holder of a name or an address is gone before this join begins."""
    for old in case.intent.departures:
        if old.node_uid == holder.uid if isinstance(holder, Node) else old.member_id == holder.id:
            return not case.cluster.is_alive(old) or (
                replacement.in_place and replacement.old == old
            )
    return False


def _holders(
    case: Case, replacement: Replacement, new: Arrival, addresses: set[str]
) -> list[Member | Node]:
    cluster = case.cluster
    own = case.intent.newcomer(new, cluster.etcd)
    members = [
        member
        for member in cluster.etcd.members
        if member != own and (addresses & set(member.all_addresses) or member.name == new.name)
    ]
    nodes = [
        node
        for node in cluster.nodes
        if not _is_ours(case, new, node)
        and (addresses & set(node.all_addresses) or node.name == new.name)
    ]
    holders: list[Member | Node] = [*members, *nodes]
    return [holder for holder in holders if not _gives_way(case, replacement, holder)]


def name_taken(case: Case) -> Remarks:
    yield from unexamined(case)
    for replacement, new, _ in examined(case):
        for other in (other for _, other, _ in examined(case) if other is not new):
            if other.name == new.name or other.address == new.address:
                yield Objection(f"{new.host} and {other.host} have the same name or address.")
                return
        for holder in _holders(case, replacement, new, {new.address})[:1]:
            lead = f"{new.host} would join as {new.name} at {new.address}, and"
            if isinstance(holder, Node) and not holder.ready:
                yield Objection(
                    f"{lead} Node {holder.name} has that name or address. If it is gone for good:",
                    command("remove", holder.name)
                    if holder.is_control_plane
                    else f"kubectl delete node {holder.name}",
                )
            elif isinstance(holder, Member) and holder.is_gone:
                yield Objection(
                    f"{lead} the dead member {holder.hex_id} has that name or address.\n"
                    "To put the new host in its place:",
                    command("replace", case.cluster.target_for(holder), "--with", new.host or ""),
                )
            else:
                what = (
                    f"Node {holder.name}" if isinstance(holder, Node) else f"member {holder.hex_id}"
                )
                yield Objection(
                    f"{lead} {what}, which is alive, has that name or address.\n"
                    "Choose another host, or give this one another hostname or --address."
                )


def leftovers(case: Case) -> Remarks:
    yield from unexamined(case)
    for replacement, new, facts in examined(case):
        if not facts.leftovers and not facts.runs_etcd:
            continue
        found = f"{new.host} has {listed(facts.leftovers or ('a running etcd',))}."
        holders = _holders(case, replacement, new, set(facts.addresses))
        is_ours = replacement.in_place or new.stage is not Stage.PLANNED
        if is_foreign(facts, case.cluster.own_pins):
            why = "It belongs to another cluster. Take it out of that one, and reset it, first."
        elif facts.runs_etcd and not facts.ca_pins:
            why = "Its etcd is not this cluster's. Stop it and move its data away first."
        elif any(isinstance(holder, Member) for holder in holders):
            why = "It is a member of this cluster already."
        elif any(isinstance(holder, Node) and holder.ready for holder in holders):
            why = "It is a Ready Node. Drain it, reset it and delete its Node first."
        else:
            if not is_ours:
                yield Objection(f"{found}\nThe join would erase them.", acceptable=True)
            continue
        yield Objection(f"{found}\n{why}")


def host_unfit(case: Case) -> Remarks:
    yield from unexamined(case)
    config = case.cluster.config
    wanted = release_of(config.kubernetes_version) if config else None
    for _, new, facts in examined(case):
        found = release_of(facts.kubeadm_version)
        if not found:
            yield Objection(f"{new.host} has no kubeadm on root's PATH. Install it first.")
        elif wanted and found[:2] != wanted[:2]:
            yield Objection(
                f"{new.host} has kubeadm {facts.kubeadm_version}.\n"
                f"Install {wanted[0]}.{wanted[1]}, the cluster's version, first."
            )
        if not facts.has_systemd:
            yield Objection(f"{new.host} does not run systemd, which keeps a join going.")
        yield from clock(case, new, facts)
        if problems := case.observation.problems.get(new.host or ""):
            yield fitness.objection(new.label, problems)
        elif problems is None and new.stage is Stage.PLANNED:
            yield NotChecked("kubeadm has not checked the new host")


def clock(case: Case, new: Arrival, facts: HostFacts) -> Remarks:
    hosts = filter(None, map(case.observation.proved_host, case.cluster.cp_nodes))
    skew = min((facts.clock_offset - host.clock_offset for host in hosts), key=abs, default=0)
    if abs(skew) > MOST_SKEW_SECONDS:
        yield Objection(
            f"{new.host}'s clock is {abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} the "
            "cluster's, which breaks certificates, tokens and leases.\nOn that host:",
            "timedatectl set-ntp true",
        )


def port_blocked(case: Case) -> Remarks:
    yield from unexamined(case)
    if case.joins and case.observation.blocked:
        yield advice.about_blocked(case.observation.blocked)


def missing_files(case: Case) -> Remarks:
    yield from unexamined(case)
    config = case.cluster.config
    for replacement, new, facts in examined(case):
        donor = donor_for(case.observation, case.intent, replacement)
        if not config or not donor:
            yield NotChecked("no healthy node's files could be read")
            continue
        legacy = inheritance(config, donor[1], facts)
        for lacks, acceptable in ((legacy.missing, False), (legacy.left_behind, True)):
            if lacks:
                yield Objection(
                    f"{new.label} needs what cannot be copied from {donor[0].name}.\n"
                    + "".join(f"  {line}\n" for line in lacks)
                    + f"Put the right version of each on {new.label} first.",
                    acceptable=acceptable,
                )
        for copy in new.carried.copies if new.carried else ():
            if not is_there(copy, facts) and not holder_of(case.observation, copy):
                yield Objection(
                    f"no host that can be read has {copy.path} as it was when this began.\n"
                    f"Put it on {new.label}, or drop the operation and start it again:",
                    command("abort"),
                    acceptable=copy.renames is not None,
                )
