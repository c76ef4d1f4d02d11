"""What `status` has to say about a cluster. The IDs are part of the interface."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from kubectl_etcd.core import advice
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.nodes import CONTROL_PLANE_LABEL, Node
from kubectl_etcd.core.quorum import fatal_zones
from kubectl_etcd.core.verdicts import Objection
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


def _error(finding_id: str, objection: Objection) -> Finding:
    return Finding(finding_id, Severity.ERROR, objection.message, objection.fix)


def _warning(finding_id: str, objection: Objection) -> Finding:
    return Finding(finding_id, Severity.WARNING, objection.message, objection.fix)


def _info(finding_id: str, objection: Objection) -> Finding:
    return Finding(finding_id, Severity.INFO, objection.message, objection.fix)


def findings(cluster: Cluster) -> list[Finding]:
    sources = (_of_etcd, _of_operations, _of_seats, _of_layout, _of_certificates, _of_kubernetes)
    found = dict.fromkeys(finding for source in sources for finding in source(cluster))
    return sorted(found, key=lambda finding: list(Severity).index(finding.severity))


def _of_etcd(cluster: Cluster) -> Iterator[Finding]:
    if not cluster.etcd.is_available:
        yield _error("quorum", advice.without_quorum(cluster))
    if cluster.etcd_is_foreign:
        yield _error("split-brain", advice.FOREIGN_ETCD)
    for rival in cluster.etcd.rivals:
        yield _error("split-brain", advice.about_rival(cluster, rival))
    for alarm in cluster.etcd.alarms:
        yield _error("alarm", advice.about_alarm(cluster, alarm))
    for objection in advice.about_versions(cluster):
        yield _warning("unsupported-version", objection)


def _of_operations(cluster: Cluster) -> Iterator[Finding]:
    if cluster.lock_holder:
        yield _info("locked", advice.about_lock(cluster.lock_holder))
    for intent in cluster.unfinished:
        if cluster.lock_holder:
            message = "an operation is unfinished. Should it stop, this continues it:"
            yield _info("locked", Objection(message, command(*intent.words)))
        else:
            yield _warning("locked", advice.about_unfinished(intent))
    for key, why in cluster.unreadable_records.items():
        yield _warning("locked", advice.about_unreadable(key, why))


def _of_seats(cluster: Cluster) -> Iterator[Finding]:
    for seat in cluster.seats:
        if seat.member:
            yield from _of_member(cluster, seat, seat.member)
        if seat.conflict:
            yield _error("ambiguous-target", advice.about_conflict(seat.conflict))
        elif cluster.is_stacked and not cluster.etcd_is_foreign:
            yield from _of_pairing(cluster, seat)
    names = [member.name for member in cluster.etcd.members if member.name]
    for name in sorted({name for name in names if names.count(name) > 1}):
        ids = listed(member.hex_id for member in cluster.etcd.members if member.name == name)
        message = f"members {ids} are all called {name}, so name them by ID. To see them:"
        yield _warning("duplicate-name", Objection(message, command("status", "-o", "wide")))


def _of_member(cluster: Cluster, seat: Seat, member: Member) -> Iterator[Finding]:
    state = f"{seat.name} {member.trouble}."
    if member.fails_tls:
        yield _error("tls-failure", Objection(f"{state}\nOn that host:", advice.RENEW))
    elif member.is_learner:
        if not (cluster.lock_holder and _is_joining(cluster, member)):
            yield _warning("pending-learner", advice.about_learner(cluster, member))
    elif member.trouble and cluster.etcd.is_available:
        if not member.is_dead:
            message, fix = f"{state} To ask from a survivor:", advice.LOOK_FROM_A_SURVIVOR
            yield _warning("unhealthy-member", Objection(message, fix))
        else:
            fix = command("replace", cluster.target_for(member), "--with", "HOST")
            yield _error(
                "unhealthy-member", Objection(f"{state} Bring it back, or replace it:", fix)
            )


def _is_joining(cluster: Cluster, member: Member) -> bool:
    return any(intent.brought(member, cluster.etcd) for intent in cluster.unfinished)


def _of_pairing(cluster: Cluster, seat: Seat) -> Iterator[Finding]:
    member, node = seat.member, seat.node
    if member and not node:
        if moved := _namesake_node(cluster, member):
            yield _error("address-mismatch", _about_move(member, moved))
        elif not member.is_learner and not _is_joining(cluster, member):
            objection = Objection(
                f"member {member.hex_id} ({seat.name}, {seat.address}) has no Node, and still "
                "counts towards quorum. If its machine is gone for good:",
                command("remove", cluster.target_for(member)),
            )
            yield (_error if member.is_dead else _warning)("member-without-node", objection)
    elif node and not member:
        if not any(_namesake_node(cluster, other) == node for other in cluster.etcd.members):
            message = f"Node {node.name} has no etcd member, so its API server cannot serve:"
            yield _warning("node-without-member", Objection(message, command("remove", node.name)))
    elif node and member:
        if CONTROL_PLANE_LABEL not in node.labels:
            objection = Objection(
                f"Node {node.name} runs member {member.hex_id} and lacks the control-plane label. "
                "A join sets it last; if none is running:",
                f"kubectl label node {node.name} {CONTROL_PLANE_LABEL}=",
            )
            yield _warning("missing-label", objection)
        if seat.is_healthy_voter and not seat.serves_api:
            message = f"the API server on {node.name} is not ready, although its member is:"
            fix = f"kubectl -n kube-system describe pod kube-apiserver-{node.name}"
            yield _warning("api-server-down", Objection(message, fix))


def _namesake_node(cluster: Cluster, member: Member) -> Node | None:
    if cluster.seat_of(member).node:
        return None
    spare = (seat.node for seat in cluster.seats if seat.node and not seat.member)
    return next((node for node in spare if node.name == member.name), None)


def _about_move(member: Member, node: Node) -> Objection:
    return Objection(
        f"member {member.hex_id} is called {node.name} and has the peer URL "
        f"{listed(member.peer_urls)}, but that Node is at {node.address}.\n"
        "If the machine's address has changed, give the old one back. Otherwise:",
        command("remove", member.hex_id),
    )


def _of_layout(cluster: Cluster) -> Iterator[Finding]:
    now = cluster.quorum
    if now.holds and not now.fault_tolerance and now.healthy == now.voters:
        message = f"with {counted(now.voters, 'voter')}, one failure stops the cluster. Grow to 3:"
        yield _warning("no-fault-tolerance", Objection(message, ADD))
    elif now.holds and not now.fault_tolerance:
        message = "one more failure stops the cluster. Mend or replace what is not healthy:"
        ill = next(member for member in cluster.etcd.voters if member.trouble)
        fix = command("replace", cluster.target_for(ill), "--with", "HOST")
        objection = Objection(message, fix if ill.is_dead else advice.LOOK_FROM_A_SURVIVOR)
        yield _warning("no-fault-tolerance", objection)
    if now.voters % 2 == 0:
        message = f"{now.voters} voters survive no more failures than {now.voters - 1}. Add one:"
        yield _warning("even-members", Objection(message, ADD))
    zones = cluster.voter_zones
    if now.voters > 1 and (fatal := fatal_zones(zones)):
        crowded = next(m for m in cluster.etcd.voters if cluster.seat_of(m).zone in fatal)
        objection = Objection(
            f"{advice.zone_arithmetic(zones, fatal)} Spread the voters over three zones:",
            command("replace", cluster.target_for(crowded), "--with", "HOST", "--zone", "ZONE"),
        )
        yield _warning("zone-loss", objection)


def _of_certificates(cluster: Cluster) -> Iterator[Finding]:
    for certificate in cluster.certificates:
        left = certificate.not_after - cluster.now
        if timedelta() < left < EXPIRY_NOTICE:
            message = f"{certificate} expires in {counted(left.days, 'day')}. On its host:"
            yield _warning("certificate-expiry", Objection(message, advice.RENEW))
        elif left <= timedelta():
            message = f"{certificate} has expired. On its host:"
            yield _error("certificate-expiry", Objection(message, advice.RENEW))


def _of_kubernetes(cluster: Cluster) -> Iterator[Finding]:
    if not cluster.config:
        yield _warning("api-unavailable", advice.without_api(cluster))
    elif cluster.config.external:
        yield _info("external-etcd", advice.EXTERNAL_ETCD)
    for objection in advice.about_managers(cluster):
        yield _info("managed-cluster", objection)
    for seat in cluster.seats if len(cluster.seats) > 1 else ():
        own = {seat.address, *(seat.node.all_addresses if seat.node else ())}
        if pinned := [ref for ref in cluster.references if own & set(ref.addresses)]:
            message = advice.about_pins(seat.name, pinned, acceptable=True).message
            fix = "kubectl -n kube-system edit configmap kubeadm-config"
            if len(pinned) == 1 and pinned[0] is cluster.references[0]:
                fix = "kubectl config set-cluster CLUSTER --server https://HOST:PORT"
            yield _warning("endpoint-pinned", Objection(message, fix))
