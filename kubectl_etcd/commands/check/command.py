"""Reads all that `check` judges."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from kubectl_etcd.commands.check.findings import Audit
from kubectl_etcd.connect.access import Access
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.connect.routes import Route
from kubectl_etcd.core import advice
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFailure
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import API_CERTIFICATE, SERVER_CERTIFICATE, Certificate
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import command, listed
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import references
from kubectl_etcd.kube.api import ApiDown
from kubectl_etcd.node import certificates
from kubectl_etcd.observe import endpoint
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.digests import digests_of
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.support.threads import each, spawn

# Enough for a balancer that chooses at random to miss a node once in thousands of checks.
SAMPLES_EACH = 8
_EXPIRY = "kubeadm certs check-expiration"


def check(access: Access) -> Audit:
    with Connections(access, for_change=False) as connections:
        clusters = ClusterObserver(connections, for_change=False, thorough=True)
        cluster = clusters.observe()
        observer = Observer(clusters, cluster)
        digests = spawn(lambda: digests_of(connections.etcd, cluster.etcd.voters))
        try:
            observation = observer.observe_hosts(cluster)
        except ApiDown as error:
            cluster = _without_api(cluster, error)
            observation = Observation(cluster)
        audit = _with_certificates(Audit(cluster), clusters.routes, observation, observer)
        audit = _with_endpoints(
            audit, connections, list(observer.proved_hosts(observation).values())
        )
        try:
            return replace(audit, digests=digests.result())
        except EtcdError as error:
            message = f"the members' data were not compared: {error}. To wait longer:"
            return _with_gap(audit, message, _longer(cluster))


def _without_api(cluster: Cluster, error: ApiDown) -> Cluster:
    return replace(cluster, config=None, api_error=str(error), nodes=(), references=())


def _with_gap(audit: Audit, message: str, fix: str) -> Audit:
    return replace(audit, gaps=(*audit.gaps, Objection(message, fix)))


def _longer(cluster: Cluster) -> str:
    return command("check", advice.more_time(cluster.effort))


def _with_certificates(
    audit: Audit, routes: Sequence[Route], observation: Observation, observer: Observer
) -> Audit:
    cluster, unread = audit.cluster, []

    def read(cp_node: ControlPlaneNode) -> dict[str, Certificate]:
        if cluster.config and (facts := observation.proved_host(cp_node)):
            with contextlib.suppress(Failure):
                host, own = observer.host(cp_node.address, facts), facts.installation()
                found = certificates.read(host, cluster.config.pki_dir)
                return found | (certificates.read_member(host, own) if own else {})
        unread.append(cp_node)
        return _presented(routes, cp_node)

    cp_nodes = [
        s
        for s in cluster.cp_nodes
        if s.serves_api or (s.member and (s.member.answers or s.member.fails_tls))
    ]
    found = dict(zip((cp_node.address for cp_node in cp_nodes), each(read, cp_nodes), strict=True))
    audit = replace(audit, certificates=found)
    if not unread:
        return audit
    if hidden := sorted(cp_node.name for cp_node in unread if not found[cp_node.address]):
        message = f"no certificate of {listed(hidden)} was checked. There, as root:"
        audit = _with_gap(audit, message, _EXPIRY)
    if not (shown := [cp_node for cp_node in unread if found[cp_node.address]]):
        return audit
    report = observation.report(shown[0].address)
    why = f": {report.message}" if observation.hosts and isinstance(report, HostFailure) else "."
    message = (
        f"only the certificates that {listed(sorted(cp_node.name for cp_node in shown))} present "
        f"were checked, and not their files{why}\n"
    )
    if observation.is_wanted and not cluster.effort.ssh:
        by_ssh = command("check", "--host-access", "ssh")
        return _with_gap(audit, f"{message}To read those too:", by_ssh)
    return _with_gap(audit, f"{message}To read those, on each host as root:", _EXPIRY)


def _presented(every: Sequence[Route], cp_node: ControlPlaneNode) -> dict[str, Certificate]:
    urls = {API_CERTIFICATE: cp_node.node.api_url} if cp_node.node else {}
    if cp_node.member and cp_node.member.client_urls:
        urls[SERVER_CERTIFICATE] = cp_node.member.client_urls[0]
    routes = [route for route in every if route.vantage in ("", cp_node.address)]
    shown = {name: routes[0].certificate(url, 3) for name, url in urls.items() if routes}
    return {name: certificate for name, certificate in shown.items() if certificate}


def _with_endpoints(audit: Audit, connections: Connections, hosts: list[Host]) -> Audit:
    config = audit.cluster.config
    if not config:
        return audit
    if config.endpoint:
        times = SAMPLES_EACH * len(audit.cluster.cp_nodes)
        seen = endpoint.answerers(connections.api, config.endpoint, [], times)
        seen = seen or endpoint.answerers(connections.api, config.endpoint, hosts[:1], times // 4)
        audit = replace(audit, behind_endpoint=seen)
    try:
        return replace(audit, service_addresses=references.service_addresses(connections.api))
    except ApiDown as error:  # what its servers said earlier no longer holds
        return replace(audit, cluster=_without_api(audit.cluster, error))
    except Failure as error:
        message = f"the Service default/kubernetes was not read: {error}. To try that alone:"
        return _with_gap(audit, message, "kubectl -n default get endpointslice kubernetes")
