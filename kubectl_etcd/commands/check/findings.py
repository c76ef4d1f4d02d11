"""What `check` finds beyond `status`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kubectl_etcd.commands.check import takedown
from kubectl_etcd.core import advice, strays
from kubectl_etcd.core.drift import node_drifts
from kubectl_etcd.core.external import inventory_drift
from kubectl_etcd.core.findings import Finding, error, findings, info, of_expiry, ranked, warning
from kubectl_etcd.core.model.addresses import host_of, is_loopback
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import (
    API_CERTIFICATE,
    PEER_CERTIFICATE,
    SERVER_CERTIFICATE,
    Certificate,
)
from kubectl_etcd.core.model.nodes import API_SERVER, CLUSTER_INFO, ENDPOINT, KUBE_PROXY
from kubectl_etcd.core.safety.health import Digest
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import command, listed, release_of, size

NEARLY_FULL = 0.8
WORTH_DEFRAGMENTING = 100 * 1024**2
# From this release on, etcd 3.5 fixes the membership records that 3.6 goes by.
READY_FOR_3_6 = (3, 5, 26)
# kubeadm 1.34 brings etcd 3.6.
LAST_WITH_3_5 = (1, 33)


@dataclass(frozen=True)
class Audit:
    cluster: Cluster
    # By a control-plane node's address, and then by the file's name without its ending.
    certificates: Mapping[str, Mapping[str, Certificate]] = field(default_factory=dict)
    digests: Mapping[int, Digest] = field(default_factory=dict)
    # Of the Service default/kubernetes.
    service_addresses: tuple[str, ...] = ()
    # The API servers seen through the endpoint. None if it was not asked.
    behind_endpoint: frozenset[str] | None = None
    # What could not be checked, and why.
    gaps: tuple[Objection, ...] = ()


def audit_findings(audit: Audit) -> list[Finding]:
    sources = (
        _of_data,
        _of_size,
        _of_certificates,
        _of_versions,
        _of_api_servers,
        _of_endpoints,
        _of_upkeep,
    )
    deeper = [finding for source in sources for finding in source(audit)]
    gaps = [info("not-checked", gap) for gap in (*audit.gaps, *_gaps(audit))]
    return ranked([*findings(audit.cluster), *deeper, *gaps])


def _gaps(audit: Audit) -> Iterator[Objection]:
    cluster = audit.cluster
    if not cluster.config:
        message = "API servers, endpoints and flags were not checked. They need Kubernetes:"
        yield Objection(message, advice.TRY_THE_API)
    if untold := [
        s.name for s in cluster.cp_nodes if s.serves_api and s not in cluster.seen_serving
    ]:
        yield Objection(
            f"for the API server on {listed(untold)} there is only the pod's status, which may "
            "be stale. To ask the server itself takes this right:",
            "kubectl auth can-i get pods --subresource=proxy -n kube-system",
        )
    for reference in takedown.unresolved(cluster, audit.behind_endpoint):
        yield Objection(
            f"{reference.source} names {reference.server}, which does not resolve here, and may "
            "be one node's own address. To look it up, on a node:",
            f"getent hosts {host_of(reference.server)}",
        )
    left_out = [m for m in cluster.etcd.voters if not m.is_gone and m.id not in audit.digests]
    if audit.digests and left_out:
        names = listed(map(cluster.name_of, left_out))
        yield advice.fix_first(f"the data of {names} were not compared.", cluster, left_out)


def _of_api_servers(audit: Audit) -> Iterator[Finding]:
    cluster = audit.cluster
    if cluster.config and not any(cp_node.serves_api for cp_node in cluster.cp_nodes):
        message = "no API server says that it is ready. To see which of its checks fail:"
        yield error("api-server-down", Objection(message, "kubectl get --raw '/readyz?verbose'"))


def _of_data(audit: Audit) -> Iterator[Finding]:
    if objection := advice.about_digests(audit.cluster, audit.digests):
        yield error("data-mismatch", objection)


def _of_size(audit: Audit) -> Iterator[Finding]:
    cluster = audit.cluster
    for member in cluster.etcd.members:
        name, used = cluster.name_of(member), member.db_in_use or 0
        has = f"{name}'s database has {advice.fullness(cluster, member)}, and uses {size(used)}."
        if (member.db_size or 0) >= NEARLY_FULL * cluster.quota_of(member):
            message = f"{has} At the quota, etcd takes no more writes. Delete what you can, and:"
            yield warning("database-size", Objection(message, advice.SHRINK))
        elif (member.db_size or 0) - used >= max(used, WORTH_DEFRAGMENTING):
            message = f"{has} To give the rest back:"
            yield info("fragmented", Objection(message, command("defrag")))


def _of_certificates(audit: Audit) -> Iterator[Finding]:
    cluster = audit.cluster
    # One finding for a certificate that several hosts share, or that `status` has seen.
    seen = {_identity(certificate) for certificate in cluster.certificates}
    for cp_node in cluster.cp_nodes:
        own = audit.certificates.get(cp_node.address, {})
        yield from of_expiry((c for c in own.values() if _identity(c) not in seen), cluster.now)
        seen |= set(map(_identity, own.values()))
        for file, hosts in _names_needed(cluster, cp_node).items():
            if file in own and (lacks := [host for host in hosts if not own[file].covers(host)]):
                yield error("certificate-san", _about_names(cluster, own[file], file, lacks))


def _identity(certificate: Certificate) -> tuple[object, ...]:
    return certificate.subject, certificate.not_after, certificate.names


def _names_needed(cluster: Cluster, cp_node: ControlPlaneNode) -> dict[str, list[str]]:
    needed = {}
    if cp_node.node:
        endpoint = host_of(cluster.config.endpoint) if cluster.config else ""
        needed[API_CERTIFICATE] = list(filter(None, (host_of(cp_node.node.api_url), endpoint)))
    if cp_node.member:
        needed[SERVER_CERTIFICATE] = list(map(host_of, cp_node.member.client_urls))
        needed[PEER_CERTIFICATE] = list(cp_node.member.addresses)
    return needed


def _about_names(
    cluster: Cluster, certificate: Certificate, file: str, lacks: list[str]
) -> Objection:
    lead = f"{certificate.holder} does not name {listed(lacks)}, so clients reject it there."
    endpoint = cluster.reference(ENDPOINT)
    if file == API_CERTIFICATE and endpoint and lacks == [host_of(endpoint.server)]:
        return Objection(f"{lead} To issue it again:", command("set-endpoint", endpoint.server))
    return Objection(
        f"{lead} On its host, move it and its key away, and then:",
        f"kubeadm init phase certs {file.replace('/', '-')} --config KUBEADM_CONFIG",
    )


def _of_versions(audit: Audit) -> Iterator[Finding]:
    cluster = audit.cluster
    runs = {cluster.name_of(m): m.version for m in cluster.etcd.members if m.version}
    if len(set(runs.values())) > 1:
        versions = listed(f"{name} {version}" for name, version in runs.items())
        message = f"etcd's versions differ: {versions}. Finish the upgrade; on each older node:"
        yield warning("mixed-versions", Objection(message, "kubeadm upgrade node"))
    releases = {name: release_of(version) or () for name, version in runs.items()}
    kubernetes = release_of(cluster.config.kubernetes_version) if cluster.config else None
    is_near = (kubernetes or ()) >= LAST_WITH_3_5 or any(r >= (3, 6) for r in releases.values())
    if is_near and (old := [name for name, r in releases.items() if (3, 5) <= r < READY_FOR_3_6]):
        objection = Objection(
            f"etcd on {listed(old)} is older than 3.5.26. Under 3.6, which kubeadm 1.34 brings, "
            "members that it has removed can reappear and cost quorum. First upgrade to the "
            "latest 3.5, by setting etcd.local.imageTag and running `kubeadm upgrade`:",
            advice.EDIT_CONFIG,
        )
        yield warning("upgrade-hazard", objection)


def _of_endpoints(audit: Audit) -> Iterator[Finding]:
    cluster = audit.cluster
    if not cluster.config:
        return
    if not cluster.config.endpoint:
        yield warning("no-endpoint", advice.NO_ENDPOINT)
    for objection in advice.about_stale_references(cluster, CLUSTER_INFO, KUBE_PROXY):
        yield warning("stale-endpoint", objection)
    servers = [node for node in cluster.nodes if API_SERVER in node.pods]
    advertised = {host_of(node.api_url) for node in servers}
    for address in sorted(set(audit.service_addresses) - advertised):
        message = (
            f"the Service default/kubernetes leads to {address}, which is no node's API server. "
            "One that has stopped drops out within 30 s. If it stays:"
        )
        yield warning("stale-endpoint", Objection(message, command("remove", address)))
    members = {address for member in cluster.etcd.members for address in member.all_addresses}
    for node in servers if cluster.is_stacked else ():
        hosts = map(host_of, node.pods[API_SERVER].urls("etcd-servers"))
        if gone := [host for host in hosts if host not in members and not is_loopback(host)]:
            message = (
                f"--etcd-servers on {node.name} names {listed(gone)}, where no member is. "
                "Take it out of that node's kube-apiserver.yaml, and out of:"
            )
            yield warning("stale-endpoint", Objection(message, advice.EDIT_CONFIG))
    if audit.behind_endpoint is not None:
        yield from _of_balancer(cluster, cluster.config.endpoint, audit.behind_endpoint)


def _of_balancer(cluster: Cluster, endpoint: str, seen: frozenset[str]) -> Iterator[Finding]:
    fix = f"kubectl --server https://{endpoint} get --raw /api"
    serving = [cp_node.node for cp_node in cluster.cp_nodes if cp_node.node and cp_node.serves_api]
    if not seen:
        message = f"no API server answers at {endpoint}, from here or from a host. To try it:"
        yield warning("load-balancer", Objection(message, fix))
    elif unseen := [node.name for node in serving if host_of(node.api_url) not in seen]:
        message = (
            f"{listed(unseen)} did not answer through {endpoint}. That is right for a floating "
            "address; a balancer should list every node. To see who answers:"
        )
        yield info("load-balancer", Objection(message, fix))


def _of_upkeep(audit: Audit) -> Iterator[Finding]:
    cluster = audit.cluster
    if found := node_drifts(cluster):
        yield warning("config-drift", advice.about_drift(found))
    for objection in inventory_drift.drift(cluster):
        yield warning("inventory-drift", objection)
    nodes = [cp_node.node for cp_node in cluster.cp_nodes if cp_node.node and cp_node.member]
    if any(node.zone for node in nodes):
        for node in (node for node in nodes if not node.zone):
            message = f"{node.name} has no zone, so the loss of a zone cannot be judged:"
            fix = f"kubectl label node {node.name} topology.kubernetes.io/zone=ZONE"
            yield warning("zone-unknown", Objection(message, fix))
    for _, old in strays.unerased(cluster):
        if old not in cluster.strays:
            message = (
                f"{old.name} ({old.address}) was removed without being erased, and has the "
                "cluster's keys. Destroy its disk; or once it is on again:"
            )
            yield info("unerased-host", Objection(message, command("remove", old.name)))
