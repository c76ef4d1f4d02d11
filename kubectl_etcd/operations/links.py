"""Tries the connections that a change will need, before it begins."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kubectl_etcd.core.addresses import API_PORT, CLIENT_PORT, PEER_PORT, split
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import Link
from kubectl_etcd.core.intent import Arrival, Intent, Stage
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.hosts import ports
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.operations import endpoint
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.support.threads import each

ETCD_PORTS = (CLIENT_PORT, PEER_PORT)


class Links:
    """Each is tried until it has worked once."""

    def __init__(self, session: Session, surveyor: Surveyor) -> None:
        self._session = session
        self._surveyor = surveyor
        self._open: set[Link] = set()
        self._endpoint_answers = False

    def complete(self, survey: Survey, intent: Intent) -> Survey:
        config = survey.cluster.config
        # While another run has the lock, a listener could take a port from under its join.
        if not survey.is_wanted or not config or survey.cluster.lock_holder:
            return survey
        answers = None
        if config.endpoint and intent.departures:
            hosts = self._surveyor.seat_hosts(survey).values()
            answers = self._endpoint_answers = self._endpoint_answers or bool(
                endpoint.answerers(self._session.api, config.endpoint, hosts, times=3)
            )
            answers = answers or (None if survey.has_untried_hosts else False)
        return replace(survey, blocked=self._blocked(survey, intent), endpoint_answers=answers)

    def _blocked(self, survey: Survey, intent: Intent) -> dict[Link, str]:
        cluster, members = survey.cluster, self._surveyor.seat_hosts(survey)
        assert cluster.config is not None
        names = {s.address: s.name for s in cluster.seats if s.is_healthy_voter}
        hosts = {names[address]: host for address, host in members.items()}
        guests: list[tuple[Arrival, Host]] = []
        for swap in intent.swaps:
            new, reached = swap.new, self._surveyor.newcomer(survey, swap)
            if new and reached and new.address in reached[1].addresses and not reached[1].runs_job:
                is_under_way = new.stage is not Stage.PLANNED and reached[1].leftovers
                if not is_under_way and (swap.in_place or new.address not in names):
                    guests.append((new, reached[0]))
        names |= {new.address: new.label for new, _ in guests}
        hosts |= {new.label: host for new, host in guests}
        api = split(cluster.config.endpoint, API_PORT)
        wanted = set()
        for new, _ in guests:
            wanted |= {Link(new.label, "the API", *api)} if api[0] else set()
            for address, name in ((a, n) for a, n in names.items() if a != new.address):
                wanted |= {Link(new.label, name, address, port) for port in ETCD_PORTS}
                wanted |= {Link(name, new.label, new.address, port) for port in ETCD_PORTS}
        untried = {link for link in wanted - self._open if link.source in hosts}
        with contextlib.ExitStack() as stack:
            for new, host in guests:
                inbound = {link for link in untried if link.address == new.address}
                listener = ports.listening(host, new.address, ETCD_PORTS)
                if inbound and not stack.enter_context(listener):
                    untried -= inbound
            blocked = try_links(sorted(untried, key=str), hosts)
        self._open |= untried - set(blocked)
        return blocked


def try_links(links: Sequence[Link], hosts: Mapping[str, Host]) -> dict[Link, str]:
    """Why each fails that does. A host that cannot try is for other guards to object to."""

    def from_host(source: str) -> dict[Link, str]:
        own = {(link.address, link.port): link for link in links if link.source == source}
        with contextlib.suppress(Failure):
            return {own[at]: why for at, why in ports.failures(hosts[source], list(own)).items()}
        return {}

    found = each(from_host, dict.fromkeys(link.source for link in links))
    return {link: part[link] for link in links for part in found if link in part}
