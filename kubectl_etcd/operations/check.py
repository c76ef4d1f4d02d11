"""check."""

import contextlib
from dataclasses import replace

from kubectl_etcd.core import advice
from kubectl_etcd.core.audit import API_CERTIFICATE, SERVER_CERTIFICATE, Audit
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFailure
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.members import Certificate
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.verdicts import Objection
from kubectl_etcd.core.words import command, listed
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import references
from kubectl_etcd.kube.api import ApiDown
from kubectl_etcd.kubeadm import certificates
from kubectl_etcd.operations import endpoint
from kubectl_etcd.operations.digests import digests_of
from kubectl_etcd.operations.options import Access
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.support.threads import each, spawn

# Enough for a balancer that chooses at random to miss a node once in thousands of checks.
SAMPLES_EACH = 8
_EXPIRY = "kubeadm certs check-expiration"


def check(access: Access) -> Audit:
    with Session(access, for_change=False, thorough=True) as session:
        cluster, surveyor = session.observe(), Surveyor(session)
        digests = spawn(lambda: digests_of(session.survivors, cluster.etcd.voters))
        try:
            survey = surveyor.survey(cluster)
        except ApiDown as error:
            cluster = _without_api(cluster, error)
            survey = Survey(cluster)
        audit = _with_certificates(Audit(cluster), session, survey, surveyor)
        audit = _with_endpoints(audit, session, list(surveyor.seat_hosts(survey).values()))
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


def _with_certificates(audit: Audit, session: Session, survey: Survey, surveyor: Surveyor) -> Audit:
    cluster, unread = audit.cluster, []

    def read(seat: Seat) -> dict[str, Certificate]:
        if cluster.config and (facts := survey.seat_host(seat)):
            with contextlib.suppress(Failure):
                host, own = surveyor.host(seat.address, facts), facts.installation()
                found = certificates.read(host, cluster.config.pki_dir)
                return found | (certificates.read_member(host, own) if own else {})
        unread.append(seat)
        return _presented(session, seat)

    seats = [
        s
        for s in cluster.seats
        if s.serves_api or (s.member and (s.member.answers or s.member.fails_tls))
    ]
    found = dict(zip((seat.address for seat in seats), each(read, seats), strict=True))
    audit = replace(audit, certificates=found)
    if not unread:
        return audit
    if hidden := sorted(seat.name for seat in unread if not found[seat.address]):
        message = f"no certificate of {listed(hidden)} was checked. There, as root:"
        audit = _with_gap(audit, message, _EXPIRY)
    if not (shown := [seat for seat in unread if found[seat.address]]):
        return audit
    report = survey.report(shown[0].address)
    why = f": {report.message}" if survey.hosts and isinstance(report, HostFailure) else "."
    message = (
        f"only the certificates that {listed(sorted(seat.name for seat in shown))} present were "
        f"checked, and not their files{why}\n"
    )
    if survey.is_wanted and not cluster.effort.ssh:
        by_ssh = command("check", "--host-access", "ssh")
        return _with_gap(audit, f"{message}To read those too:", by_ssh)
    return _with_gap(audit, f"{message}To read those, on each host as root:", _EXPIRY)


def _presented(session: Session, seat: Seat) -> dict[str, Certificate]:
    urls = {API_CERTIFICATE: seat.node.api_url} if seat.node else {}
    if seat.member and seat.member.client_urls:
        urls[SERVER_CERTIFICATE] = seat.member.client_urls[0]
    routes = [route for route in session.routes if route.vantage in ("", seat.address)]
    shown = {name: routes[0].certificate(url, 3) for name, url in urls.items() if routes}
    return {name: certificate for name, certificate in shown.items() if certificate}


def _with_endpoints(audit: Audit, session: Session, hosts: list[Host]) -> Audit:
    config = audit.cluster.config
    if not config:
        return audit
    if config.endpoint:
        times = SAMPLES_EACH * len(audit.cluster.seats)
        seen = endpoint.answerers(session.api, config.endpoint, [], times)
        seen = seen or endpoint.answerers(session.api, config.endpoint, hosts[:1], times // 4)
        audit = replace(audit, behind_endpoint=seen)
    try:
        return replace(audit, service_addresses=references.service_addresses(session.api))
    except ApiDown as error:  # what its servers said earlier no longer holds
        return replace(audit, cluster=_without_api(audit.cluster, error))
    except Failure as error:
        message = f"the Service default/kubernetes was not read: {error}. To try that alone:"
        return _with_gap(audit, message, "kubectl -n default get endpointslice kubernetes")
