"""What `status` has to say about a cluster. The IDs are part of the interface."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from kubectl_etcd.core import advice
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.model.addresses import is_ip
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import Certificate, Member
from kubectl_etcd.core.model.nodes import CONTROL_PLANE_LABEL, Node
from kubectl_etcd.core.safety.quorum import fatal_zones
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import command, counted, listed

EXPIRY_NOTICE = timedelta(days=30)
ADD = "kubectl etcd add HOST"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    message: str
    fix: str


def error(finding_id: str, objection: Objection) -> Finding:
    return Finding(finding_id, Severity.ERROR, objection.message, objection.fix)


def warning(finding_id: str, objection: Objection) -> Finding:
    return Finding(finding_id, Severity.WARNING, objection.message, objection.fix)


def info(finding_id: str, objection: Objection) -> Finding:
    return Finding(finding_id, Severity.INFO, objection.message, objection.fix)


def findings(cluster: Cluster) -> list[Finding]:
    sources: tuple[Callable[[Cluster], Iterator[Finding]], ...] = (
        _of_etcd,
        _of_operations,
        _of_cp_nodes,
        _of_strays,
        _of_layout,
        _of_kubernetes,
        _of_events,
    )
    if cluster.may_have_begun_anew:
        # By this member list, the nodes that have the real data are the ones to remove.
        sources = (_of_etcd, _of_kubernetes)
    found = [finding for source in sources for finding in source(cluster)]
    return ranked([*found, *of_expiry(cluster.certificates, cluster.now)])


class Unreadable(Failure):
    """Nothing could be read. A report still prints its document, with this as its finding."""

    def __init__(self, finding_id: str, objection: Objection) -> None:
        self.finding = error(finding_id, objection)
        fix = (f"  {line}" for line in objection.fix.splitlines())
        super().__init__("\n".join((objection.message, *fix)))


def of_failure(failure: Failure) -> Finding:
    if isinstance(failure, Unreadable):
        return failure.finding
    message = f"{str(failure).rstrip('.')}.\nTo see whether the API serves:"
    return error("not-checked", Objection(message, advice.TRY_THE_API))


def ranked(found: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(found), key=lambda finding: list(Severity).index(finding.severity))


def _of_etcd(cluster: Cluster) -> Iterator[Finding]:
    if not cluster.quorum.holds:
        yield error("quorum", advice.without_quorum(cluster))
    if doubt := advice.about_identity(cluster):
        is_seen = cluster.etcd_is_foreign
        yield error("split-brain", doubt) if is_seen else warning("not-checked", doubt)
    if cluster.api_is_empty and not cluster.etcd.rivals:
        yield error("split-brain", advice.about_empty_api(cluster.api_error))
    for rival in cluster.etcd.rivals:
        yield error("split-brain", advice.about_rival(cluster, rival))
    for alarm in cluster.etcd.alarms:
        yield error("alarm", advice.about_alarm(cluster, alarm))
    for objection in advice.about_versions(cluster):
        yield warning("unsupported-version", objection)


def _of_events(cluster: Cluster) -> Iterator[Finding]:
    if cluster.events_error:
        yield error("quorum", advice.without_events(cluster))
    if not (view := cluster.of_events):
        return
    if not view.quorum.holds and (view.etcd.is_available or view.voters_in_doubt):
        yield error("quorum", advice.of_events(advice.without_quorum(view)))
    elif not view.quorum.holds:
        yield error(
            "quorum", advice.without_events(replace(cluster, events_error="it has no quorum"))
        )
    for alarm in view.etcd.alarms:
        yield error("alarm", advice.of_events(advice.about_alarm(view, alarm)))
    # A host that is dead altogether has its finding already.
    unhealthy = {
        at for member in cluster.etcd.members if member.trouble for at in member.all_addresses
    }
    for member in (m for m in view.etcd.members if unhealthy.isdisjoint(m.all_addresses)):
        for finding in _of_member(view, view.cp_node_of(member), member):
            yield replace(finding, message=f"in the events cluster, {finding.message}")


def _of_operations(cluster: Cluster) -> Iterator[Finding]:
    if cluster.records_error:
        message = (
            f"the lock and unfinished operations were not read: {cluster.records_error}. "
            "To wait longer:"
        )
        fix = command("status", advice.more_time(cluster.effort))
        yield warning("not-checked", Objection(message, fix))
    if cluster.lock_holder:
        yield info("locked", advice.about_lock(cluster.lock_holder))
    for intent in cluster.unfinished:
        if cluster.lock_holder:
            message = "an operation is unfinished. Should it stop, this continues it:"
            yield info("locked", Objection(message, command(*intent.words)))
        else:
            yield warning("locked", advice.about_unfinished(intent))
    for key, why in cluster.unreadable_records.items():
        yield warning("locked", advice.about_unreadable(key, why))


def _of_cp_nodes(cluster: Cluster) -> Iterator[Finding]:
    for cp_node in cluster.cp_nodes:
        if cp_node.member:
            yield from _of_member(cluster, cp_node, cp_node.member)
        if cp_node.conflict:
            yield error("ambiguous-target", advice.about_conflict(cp_node.conflict))
        elif cluster.is_stacked and not cluster.etcd_is_foreign:
            yield from _of_pairing(cluster, cp_node)
        elif cluster.is_external and cp_node.node and cp_node.node.is_control_plane:
            yield from _of_api_server(cp_node, cp_node.node)
    names = [member.name for member in cluster.etcd.members if member.name]
    for name in sorted({name for name in names if names.count(name) > 1}):
        ids = listed(member.hex_id for member in cluster.etcd.members if member.name == name)
        message = f"members {ids} are all called {name}, so name them by ID. To see them:"
        yield warning("duplicate-name", Objection(message, command("status", "-o", "wide")))


def _of_member(cluster: Cluster, cp_node: ControlPlaneNode, member: Member) -> Iterator[Finding]:
    state = f"{cp_node.name} {member.trouble}."
    if member.fails_tls:
        yield error("tls-failure", Objection(f"{state}\nOn that host:", advice.RENEW))
    elif member.is_learner:
        if not (cluster.lock_holder and _is_joining(cluster, member)):
            yield warning("pending-learner", advice.about_learner(cluster, member))
    elif member.trouble and cluster.etcd.is_available:
        way = advice.about_voter(cluster, member)
        objection = Objection(f"{state} {way.message}", way.fix)
        yield (error if member.is_dead else warning)("unhealthy-member", objection)


def _is_joining(cluster: Cluster, member: Member) -> bool:
    return any(intent.brought(member, cluster.etcd) for intent in cluster.unfinished)


def _of_pairing(cluster: Cluster, cp_node: ControlPlaneNode) -> Iterator[Finding]:
    member, node = cp_node.member, cp_node.node
    if member and not node:
        if moved := _namesake_node(cluster, member):
            yield error("address-mismatch", _about_move(member, moved))
        elif not member.is_learner and not _is_joining(cluster, member):
            objection = _about_missing_node(cluster, cp_node, member)
            yield (error if member.is_dead else warning)("member-without-node", objection)
    elif node and not member:
        is_stray = any(stray.name == node.name for stray in cluster.strays)
        if not is_stray and all(_namesake_node(cluster, m) != node for m in cluster.etcd.members):
            message = f"Node {node.name} has no etcd member, so its API server cannot serve:"
            yield warning("node-without-member", Objection(message, command("remove", node.name)))
    elif node and member:
        if member.answers and not cp_node.is_at_its_peer_url:
            yield error("address-mismatch", advice.about_peer_url(cluster, cp_node))
        elif member.is_dead and cp_node.address not in node.addresses:
            yield warning("address-mismatch", _about_move(member, node))
        if CONTROL_PLANE_LABEL not in node.labels:
            objection = Objection(
                f"Node {node.name} runs member {member.hex_id} and lacks the control-plane label. "
                "A join sets it last; if none is running:",
                f"kubectl label node {node.name} {CONTROL_PLANE_LABEL}=",
            )
            yield warning("missing-label", objection)
        if cp_node.is_healthy_voter:
            yield from _of_api_server(cp_node, node)


def _about_missing_node(cluster: Cluster, cp_node: ControlPlaneNode, member: Member) -> Objection:
    lead = (
        f"member {member.hex_id} ({cp_node.name}, {cp_node.address}) has no Node, and still counts "
        "towards quorum."
    )
    if member.is_gone and cluster.quorum.holds:
        removal = command("remove", cluster.target_for(member))
        return Objection(f"{lead} If its machine is gone for good:", removal)
    return Objection(
        f"{lead} A kubelet registers its Node as it starts. On that host:",
        "systemctl restart kubelet",
    )


def _of_api_server(cp_node: ControlPlaneNode, node: Node) -> Iterator[Finding]:
    if not cp_node.serves_api:
        although = ", although its member is" * cp_node.is_healthy_voter
        message = f"the API server on {node.name} is not ready{although}:"
        fix = f"kubectl -n kube-system describe pod kube-apiserver-{node.name}"
        yield warning("api-server-down", Objection(message, fix))


def _namesake_node(cluster: Cluster, member: Member) -> Node | None:
    if cluster.cp_node_of(member).node:
        return None
    spare = (cp_node.node for cp_node in cluster.cp_nodes if cp_node.node and not cp_node.member)
    return next((node for node in spare if node.name == member.name), None)


def _about_move(member: Member, node: Node) -> Objection:
    now = listed(filter(is_ip, node.addresses))
    manifest = listed(node.etcd_addresses)
    return Objection(
        f"the addresses of {node.name} disagree.\n  its Node: {now}\n"
        + (f"  its etcd.yaml: {manifest}\n" if manifest else "")
        + f"  the peer URL of member {member.hex_id}: {listed(member.peer_urls)}\n"
        "If the machine's address has changed, give the old one back. Otherwise:",
        command("remove", member.hex_id),
    )


def _of_strays(cluster: Cluster) -> Iterator[Finding]:
    for stray in cluster.strays:
        objection = Objection(
            f"{stray.name} ({stray.address}) was dead when it was removed, and runs again. It "
            "starts an API server outside the cluster, with the cluster's keys. To erase it:",
            command("remove", stray.name),
        )
        yield warning("stray-api-server", objection)


def _of_layout(cluster: Cluster) -> Iterator[Finding]:
    now = cluster.quorum
    if now.holds and not now.fault_tolerance and now.healthy == now.voters:
        message = f"with {counted(now.voters, 'voter')}, one failure stops the cluster. Grow to 3:"
        yield warning("no-fault-tolerance", Objection(message, ADD))
    elif now.holds and not now.fault_tolerance:
        unhealthy = next(member for member in cluster.etcd.voters if not member.is_healthy_voter)
        way = advice.about_voter(cluster, unhealthy)
        lead = f"without {cluster.name_of(unhealthy)}, one more failure stops the cluster."
        objection = Objection(f"{lead} {way.message}", way.fix)
        yield warning("no-fault-tolerance", objection)
    if now.voters % 2 == 0:
        lead = f"{now.voters} voters survive no more failures than {now.voters - 1}."
        if cluster.unfinished:  # it blocks an `add`, and may be why the number is even
            rest = command(*cluster.unfinished[0].words)
            yield warning("even-members", Objection(f"{lead} Finish the operation first:", rest))
        else:
            yield warning("even-members", Objection(f"{lead} Add one:", ADD))
    zones = cluster.voter_zones
    if now.voters > 1 and (fatal := fatal_zones(zones)):
        crowded = next(m for m in cluster.etcd.voters if cluster.cp_node_of(m).zone in fatal)
        move = command("replace", cluster.target_for(crowded), "--with", "HOST", "--zone", "ZONE")
        lead = f"{advice.zone_arithmetic(zones, fatal)} Spread the voters over three zones"
        when = ", once all are healthy" * (now.healthy < now.voters)
        objection = Objection(f"{lead}{when}:", move)
        yield warning("zone-loss", objection)


def of_expiry(certificates: Iterable[Certificate], now: datetime) -> Iterator[Finding]:
    for certificate in certificates:
        left, renew = certificate.not_after - now, advice.renewal(certificate.holder)
        if now < certificate.not_before:
            message = f"{certificate} is not yet valid. Check the clocks; or on its host:"
            yield error("certificate-expiry", Objection(message, renew))
        elif timedelta() < left < EXPIRY_NOTICE:
            message = f"{certificate} expires in {counted(left.days, 'day')}. On its host:"
            yield warning("certificate-expiry", Objection(message, renew))
        elif left <= timedelta():
            message = f"{certificate} has expired. On its host:"
            yield error("certificate-expiry", Objection(message, renew))


def _of_kubernetes(cluster: Cluster) -> Iterator[Finding]:
    if not cluster.config:
        yield (error if cluster.has_kubeconfig else warning)(
            "api-unavailable", advice.without_api(cluster)
        )
    elif cluster.config.external:
        for objection in () if cluster.lock_holder else servers.about_stale_lists(cluster):
            yield warning("stale-endpoint", objection)
    for objection in advice.about_managers(cluster):
        yield info("managed-cluster", objection)
    for cp_node in cluster.cp_nodes if len(cluster.cp_nodes) > 1 else ():
        if pinned := cluster.references_to(cp_node.all_addresses):
            pins = advice.about_pins(cp_node.name, pinned, acceptable=True)
            yield warning("endpoint-pinned", pins)
