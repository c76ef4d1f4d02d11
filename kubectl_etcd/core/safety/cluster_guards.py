"""Guards on the state that the cluster is in, whatever the change."""

from kubectl_etcd.core import advice
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.steps import SaveSnapshot
from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection
from kubectl_etcd.core.snapshots import snapshot_bytes
from kubectl_etcd.core.words import listed, size

_NO_API = "Kubernetes cannot be read"


def _is_accounted_for(member: Member) -> bool:
    return member.answers or member.is_gone


def split_brain(case: Case) -> Remarks:
    cluster = case.cluster
    if doubt := advice.about_wrong_etcd(cluster):
        yield doubt
    elif why := cluster.why_keys_are_unread or (not cluster.config and _NO_API):
        yield NotChecked(why)
    if unasked := [cluster.name_of(m) for m in cluster.etcd.members if not _is_accounted_for(m)]:
        # The voters that do answer are a majority, or `quorum` refuses.
        yield NotChecked(f"{listed(unasked)} did not say which cluster is there")
    if case.intent.cluster_id != cluster.etcd.cluster_id:
        yield Objection(
            f"this operation began on etcd cluster {case.intent.cluster_id:x}, and this is "
            f"{cluster.etcd.cluster_id:x}.\nDrop the operation:",
            "kubectl etcd abort",
        )
    # Retiring a node that is outside the majority is the cure, and must not be refused.
    leaving = {old.address for old in case.intent.departures}
    outside = {address for rival in cluster.etcd.rivals for address in rival.addresses}
    is_cure = leaving and leaving <= outside and not case.intent.arrivals
    for rival in cluster.etcd.rivals:
        is_cured = set(rival.addresses) <= leaving or is_cure
        if rival.has_quorum and not (is_cured and cluster.quorum.holds):
            yield advice.about_rival(cluster, rival)


def locked(case: Case) -> Remarks:
    cluster = case.cluster
    if cluster.lock_holder:
        yield advice.about_lock(cluster.lock_holder)
        return
    if why := cluster.why_keys_are_unread or cluster.records_error:
        yield NotChecked(why)
    olds = case.intent.departures
    if olds and not case.intent.arrivals and not any(map(cluster.is_alive, olds)):
        return  # a dead member may be what holds the other operation up
    for other in cluster.unfinished:
        if other.id != case.intent.id:
            yield advice.about_unfinished(other)
    for key, why in cluster.unreadable_records.items():
        yield advice.about_unreadable(key, why)


def api_unavailable(case: Case) -> Remarks:
    if not case.cluster.config and case.intent.replacements:
        yield advice.without_api(case.cluster)


def unsupported_version(case: Case) -> Remarks:
    cluster = case.cluster
    yield from advice.about_versions(cluster)
    if not cluster.config:
        yield NotChecked(_NO_API)
    if untold := [cluster.name_of(m) for m in cluster.etcd.members if not _is_accounted_for(m)]:
        yield NotChecked(f"{listed(untold)} gave no version")


def alarm(case: Case) -> Remarks:
    for raised in case.cluster.etcd.alarms:
        yield advice.about_alarm(case.cluster, raised)
    if not case.cluster.etcd.is_available:
        yield NotChecked("no member is known to be up to date")


def managed_cluster(case: Case) -> Remarks:
    if case.intent.replacements:
        yield from advice.about_managers(case.cluster)
        if not case.cluster.config:
            yield NotChecked(_NO_API)


def ambiguous_target(case: Case) -> Remarks:
    cluster = case.cluster
    if case.departures and not cluster.config:
        yield NotChecked(_NO_API)
    for old in case.departures:
        member, node = cluster.etcd.member(old.member_id), cluster.node(old.node_uid)
        for cp_node in cluster.cp_nodes:
            is_concerned = (member and cp_node.member == member) or (node and cp_node.node == node)
            # Removing a dead member by its ID touches no Node, and ends the conflict.
            if is_concerned and cp_node.conflict and not (member and member.is_dead and not node):
                yield advice.about_conflict(cp_node.conflict)
            elif (
                node
                and cp_node.node == node
                and cp_node.member
                and cp_node.member != member
                and not old.keeps
            ):
                yield Objection(
                    f"Node {node.name} has member {cp_node.member.hex_id} now, which is not the "
                    "one that was to leave.\nDrop the operation:",
                    "kubectl etcd abort",
                )


def snapshot(case: Case) -> Remarks:
    observation = case.observation
    if not observation.is_wanted or observation.has_untried_hosts:
        yield NotChecked("no host was examined")
        return
    if any(not step.member for step in case.plan.having(SaveSnapshot)):
        lines = []
        for cp_node in (cp_node for cp_node in case.cluster.cp_nodes if cp_node.is_healthy_voter):
            report = observation.report(cp_node.address)
            if not isinstance(report, HostFacts):
                lines.append(f"{cp_node.name}: {report.message}")
            elif not observation.proved_host(cp_node):
                lines.append(f"{cp_node.name}: the machine that answers is not {cp_node.name}")
            else:
                free, needed = size(report.free_bytes), size(snapshot_bytes(observation))
                lines.append(f"{cp_node.name}: {free} free, and {needed} are needed")
        yield Objection(
            "no control-plane host can keep a snapshot.\n"
            + "".join(f"  {line}\n" for line in lines)
            + "Fix that, or take a snapshot yourself and add --no-snapshot."
        )
