"""Tries the connections that a change will need, before it begins."""

import contextlib
from dataclasses import replace

from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.external.pattern import joins_events
from kubectl_etcd.core.model.addresses import API_PORT, CLIENT_PORT, PEER_PORT, split
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFacts, Link
from kubectl_etcd.core.model.intent import Arrival, Intent, Role, Stage
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.hosts import ports
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.observe import endpoint
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.observe.reachability import try_links


class Reachability:
    """Each is tried until it has worked once."""

    def __init__(self, connections: Connections, observer: Observer) -> None:
        self._connections = connections
        self._observer = observer
        self._open: set[Link] = set()
        self._endpoint_answers = False

    def complete(self, observation: Observation, intent: Intent) -> Observation:
        config = observation.cluster.config
        # While another run has the lock, a listener could take a port from under its join.
        if not observation.is_wanted or not config or observation.cluster.lock_holder:
            return observation
        answers = None
        if config.endpoint and intent.departures:
            hosts = self._observer.proved_hosts(observation).values()
            answers = self._endpoint_answers = self._endpoint_answers or bool(
                endpoint.answerers(self._connections.api, config.endpoint, hosts, times=3)
            )
            answers = answers or (None if observation.has_untried_hosts else False)
        return replace(
            observation, blocked=self._blocked(observation, intent), endpoint_answers=answers
        )

    def _blocked(self, observation: Observation, intent: Intent) -> dict[Link, str]:
        cluster, reached = observation.cluster, self._observer.proved_hosts(observation)
        assert cluster.config is not None
        hosts = {
            cp_node.name: reached[cp_node.address]
            for cp_node in cluster.cp_nodes
            if cp_node.address in reached
        }
        names = {s.address: s.name for s in cluster.cp_nodes if s.is_healthy_voter}
        guests: list[tuple[Arrival, Host, HostFacts]] = []
        for replacement in intent.replacements:
            new, found = replacement.new, self._observer.newcomer(observation, replacement)
            if new and found and new.address in found[1].addresses and not found[1].runs_job:
                is_under_way = new.stage is not Stage.PLANNED and found[1].leftovers
                if not is_under_way and (replacement.in_place or new.address not in names):
                    guests.append((new, *found))
        names |= {new.address: new.label for new, _, _ in guests if Role.ETCD in new.roles}
        hosts |= {new.label: host for new, host, _ in guests}
        api, (every, for_clients) = split(cluster.config.endpoint, API_PORT), _etcd_ports(cluster)
        servers = [
            cp_node.name
            for cp_node in cluster.cp_nodes
            if cp_node.serves_api and not cp_node.is_stacked
        ]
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
