"""check."""

import contextlib
from dataclasses import replace

from kubectl_etcd.core.audit import API_CERTIFICATE, SERVER_CERTIFICATE, Audit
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
from kubectl_etcd.kubeadm import certificates
from kubectl_etcd.operations import endpoint
from kubectl_etcd.operations.digests import digests_of
from kubectl_etcd.operations.options import Access
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.support.threads import each, spawn

# Enough for a balancer that chooses at random to miss a node once in thousands of checks.
SAMPLES_EACH = 8


def check(access: Access) -> Audit:
    with Session(access, for_change=False, thorough=True) as session:
        cluster, surveyor = session.observe(), Surveyor(session)
        digests = spawn(lambda: digests_of(session.survivors, cluster.etcd.voters))
        survey = surveyor.survey(cluster)
        audit = _with_certificates(Audit(cluster), session, survey, surveyor)
        audit = _with_endpoints(audit, session, list(surveyor.seat_hosts(survey).values()))
        try:
            return replace(audit, digests=digests.result())
        except EtcdError as error:
            return _with_gap(audit, f"the members' data were not compared: {error}. To try again:")


def _with_gap(audit: Audit, message: str, *flags: str) -> Audit:
    return replace(audit, gaps=(*audit.gaps, Objection(message, command("check", *flags))))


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
    report = survey.report(unread[0].address)
    why = f": {report.message}" if survey.hosts and isinstance(report, HostFailure) else "."
    message = (
        f"only the certificates that {listed(sorted(seat.name for seat in unread))} present were "
        f"checked, and not their files{why}\nTo read those too:"
    )
    return _with_gap(audit, message, "--host-access", "ssh")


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
    except Failure as error:
        return _with_gap(audit, f"the Service default/kubernetes was not read: {error}. Then:")
