"""Tries the connections that a change will need, before it begins."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kubectl_etcd.core.addresses import API_PORT, CLIENT_PORT, PEER_PORT, split
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.external.planner import joins_events
from kubectl_etcd.core.hosts import HostFacts, Link
from kubectl_etcd.core.intent import Arrival, Intent, Role, Stage
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.hosts import ports
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.operations import endpoint
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.support.threads import each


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
        cluster, reached = survey.cluster, self._surveyor.seat_hosts(survey)
        assert cluster.config is not None
        hosts = {
            seat.name: reached[seat.address] for seat in cluster.seats if seat.address in reached
        }
        names = {s.address: s.name for s in cluster.seats if s.is_healthy_voter}
        guests: list[tuple[Arrival, Host, HostFacts]] = []
        for swap in intent.swaps:
            new, found = swap.new, self._surveyor.newcomer(survey, swap)
            if new and found and new.address in found[1].addresses and not found[1].runs_job:
                is_under_way = new.stage is not Stage.PLANNED and found[1].leftovers
                if not is_under_way and (swap.in_place or new.address not in names):
                    guests.append((new, *found))
        names |= {new.address: new.label for new, _, _ in guests if Role.ETCD in new.roles}
        hosts |= {new.label: host for new, host, _ in guests}
        api, (every, for_clients) = split(cluster.config.endpoint, API_PORT), _etcd_ports(cluster)
        servers = [seat.name for seat in cluster.seats if seat.serves_api and not seat.is_stacked]
        wanted = set()
        for new, _, _ in guests:
            if Role.CONTROL_PLANE in new.roles and api[0]:
                wanted.add(Link(new.label, "the API", *api))
            for address, name in ((a, n) for a, n in names.items() if a != new.address):
                outward = every if Role.ETCD in new.roles else for_clients
                wanted |= {Link(new.label, name, address, port) for port in outward}
            if Role.ETCD in new.roles:
                inward = dict.fromkeys(servers, for_clients) | dict.fromkeys(names.values(), every)
                for name in (name for name in inward if name != new.label):
                    wanted |= {Link(name, new.label, new.address, port) for port in inward[name]}
        untried = {link for link in wanted - self._open if link.source in hosts}
        with contextlib.ExitStack() as stack:
            for new, host, facts in guests:
                inbound = {link for link in untried if link.address == new.address}
                listener = ports.listening(host, facts.held(new.address), sorted(every))
                if inbound and not stack.enter_context(listener):
                    untried -= inbound
            blocked = try_links(sorted(untried, key=str), hosts)
        self._open |= untried - set(blocked)
        return blocked


def _etcd_ports(cluster: Cluster) -> tuple[set[int], set[int]]:
    """All of them, and those for clients."""
    if not cluster.is_external:
        return {CLIENT_PORT, PEER_PORT}, {CLIENT_PORT}
    events = cluster.events.voters if cluster.events and joins_events(cluster) else ()
    voters = [member for member in (*cluster.etcd.voters, *events) if member.is_healthy_voter]
    for_clients = {split(url)[1] for member in voters for url in member.client_urls[:1]}
    return for_clients | {split(member.peer_urls[0])[1] for member in voters}, for_clients


def try_links(links: Sequence[Link], hosts: Mapping[str, Host]) -> dict[Link, str]:
    """Why each fails that does. A host that cannot try is for other guards to object to."""

    def from_host(source: str) -> dict[Link, str]:
        own = {(link.address, link.port): link for link in links if link.source == source}
        with contextlib.suppress(Failure):
            return {own[at]: why for at, why in ports.failures(hosts[source], list(own)).items()}
        return {}

    found = each(from_host, dict.fromkeys(link.source for link in links))
    return {link: part[link] for link in links for part in found if link in part}
