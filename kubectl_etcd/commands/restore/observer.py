"""Finds a cluster's hosts without its API: each one that is reached tells of the others."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from kubectl_etcd.commands.restore.leads import leads_from
from kubectl_etcd.connect.routes import DirectRoute, Expectation, Route, SshRoute
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import client_url, host_of, is_loopback
from kubectl_etcd.core.model.backups import Place
from kubectl_etcd.core.model.hosts import HostFailure, Obstacle
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.nodes import DEFAULT_DATA_DIR
from kubectl_etcd.core.model.restore_observation import MemberHost, RestoreObservation
from kubectl_etcd.core.safety.health import Probe
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.core.words import listed
from kubectl_etcd.hosts.host import Host, ProvenHost, Unreachable
from kubectl_etcd.node import member_host
from kubectl_etcd.node.snapshot_files import HostFile
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.support.threads import each


class RestoreObserver:
    def __init__(self, clusters: ClusterObserver) -> None:
        connections = clusters.connections
        if not connections.ssh:
            raise Refused.by("host-access", "with no API there are no pods.\nGive SSH access.")
        self._clusters, self._connector = clusters, connections.ssh
        known, seeds = clusters.leads()
        self._config, self._ca_pins = known.config, known.ca_pins
        # Names by address.
        self._places = {host_of(seed): host_of(seed) for seed in seeds}
        self._places |= {node.address: node.name for node in known.nodes}
        self._members: list[Member] = []
        self._leads = leads_from(connections, known)
        self._kubeconfigs_ca = connections.maybe_api.ca if connections.maybe_api else b""
        self._hosts: dict[str, MemberHost] = {}
        # Waiting for a dead host once is enough.
        self._failures: dict[str, HostFailure] = {}
        self._routes: dict[str, Route] = {}

    @property
    def knows_its_cluster(self) -> bool:
        return bool(self._ca_pins)

    @property
    def has_leads(self) -> bool:
        return bool(self._places)

    def begin_at(self, destination: str) -> str:
        """Returns the address by which that host is known."""
        try:
            host = self._connector.named(destination)
        except Unreachable as error:
            message = f"{destination} cannot be reached: {error}\nFix that, or choose another host."
            raise Refused.by("host-access", message) from None
        found = member_host.examine(host, "")
        address = found.address or found.addresses[0]
        self._connector.remember(address, host)
        self._places[address] = found.name
        self._ca_pins = self._ca_pins or found.ca_pins
        self._leads = replace(
            self._leads, named=self._leads.named | {address}, is_named_by_variable=False
        )
        return address

    def note_snapshot(self, members: Iterable[Member]) -> None:
        self._leads = replace(self._leads, snapshot_members=tuple(members))

    def hear_of(self, members: Iterable[Member]) -> None:
        for member in (member for member in members if member.name or not member.is_learner):
            self._members.append(member)
            self._places.setdefault(member.all_addresses[0], member.name or member.addresses[0])

    def observe(self) -> RestoreObservation:
        self._hosts.clear()
        probes: list[Probe] = []
        while fresh := [at for at in self._places if not self._has_visited(at)]:
            each(self._visit, fresh)
            self._settle_on_a_cluster()
            for marker in filter(
                None, (host.marker for host in self._observation(()).hosts_with_ca)
            ):
                self._places = {gone.address: gone.name for gone in marker.absentees} | self._places
            probes = self.probe()
            self.hear_of(m for probe in probes if probe.listing for m in probe.listing.members)
            observation = self._observation(probes)
            each(
                self._read_disk,
                (h for h in observation.hosts_with_ca if not observation.view_from(h)),
            )
            self.hear_of(m for view in self._observation(probes).views for m in view.members)
        asked = {probe.url for probe in probes}
        if not asked.issuperset(self._member_urls()):  # only a disk has told of them
            probes = self.probe()
        observation = self._observation(probes)
        if observation.outsiders and (
            own := [host for host in observation.own_hosts if host.client_url]
        ):
            self.probe(own)  # so that the lock and the records are not another cluster's
            observation = self._observation(probes)
        return observation

    def visit(self, places: Mapping[str, str]) -> tuple[list[MemberHost], dict[str, HostFailure]]:
        """Adds these hosts, by their addresses, to all that were found."""
        self._places = {**places, **self._places}
        each(self._visit, [at for at in places if not self._has_visited(at)])
        return list(self._hosts.values()), self._failures

    def probe(self, only: Iterable[MemberHost] = ()) -> list[Probe]:
        """Members whose hosts are out of reach are asked from the hosts that are not."""
        own = [host for host in only or self._observation(()).hosts_with_ca if host.client_url]
        expected = Expectation(self._ca_pins, None)
        for host in own:
            route = SshRoute(self._connector, host.name, host.address, expected)
            self._routes.setdefault(host.address, route)
        direct = [route for route in self._clusters.routes if isinstance(route, DirectRoute)]
        seeds = [client_url(host.client_url or "") for host in own]
        seeds += () if only else self._member_urls()
        routes = [*(self._routes[host.address] for host in own), *direct]
        return self._clusters.ask(routes, dict.fromkeys(seeds)) if own else []

    def _member_urls(self) -> list[str]:
        urls = (url for member in self._members for url in member.client_urls)
        return [client_url(url) for url in urls if not is_loopback(host_of(url))]

    def host(self, found: MemberHost) -> Host:
        way = self._connector.of_node(found.name, found.address)
        return ProvenHost(way, found.machine_id, found.held_address)

    def _has_visited(self, address: str) -> bool:
        is_known = any(address in host.addresses for host in self._hosts.values())
        return is_known or address in self._failures or is_loopback(address)

    def _visit(self, address: str) -> None:
        usual = self._config.data_dir if self._config else DEFAULT_DATA_DIR
        try:
            way = self._connector.of_node(self._places[address], address)
            found = member_host.examine(way, address, usual)
        except Failure as error:
            obstacle = error.obstacle if isinstance(error, Unreachable) else Obstacle.DENIED
            self._failures[address] = HostFailure(obstacle, str(error))
            return
        if address in found.addresses:
            self._connector.remember(found.address, way)
            self._hosts[found.address] = found
        else:
            doubt = f"SSH leads to {found.hostname}, which does not have the address {address}."
            self._failures[address] = HostFailure(Obstacle.DENIED, doubt)

    def _settle_on_a_cluster(self) -> None:
        hosts = [host for host in self._hosts.values() if host.etcd and host.ca_pins]
        if not hosts or any(host.ca_pins & self._ca_pins for host in hosts if host.is_dedicated):
            return
        if self._ca_pins:
            # A dedicated host has no CA to match with a kubeconfig's, but its data has.
            own = (h.ca_pins for h in hosts if h.is_dedicated and self._holds_the_cluster(h))
            self._ca_pins = self._ca_pins.union(*own)
        elif shared := frozenset.intersection(*(host.ca_pins for host in hosts)):
            self._ca_pins = shared
        else:
            raise Refused.by(
                "wrong-host",
                f"{listed(sorted(host.name for host in hosts))} are not all of one cluster.\n"
                "Say which is meant, with its kubeconfig or with --endpoints ADDRESS.",
            )

    def _holds_the_cluster(self, found: MemberHost) -> bool:
        if not found.db_bytes:
            return found.address in self._leads.named | self._leads.listed
        authorities = [
            self._kubeconfigs_ca,
            *(host.ca for host in self._observation(()).hosts_with_ca),
        ]
        database = HostFile(Place(f"{found.data_dir}/member/snap/db", found.name), self.host(found))
        return database.names_any(authorities)

    def _read_disk(self, found: MemberHost) -> None:
        if found.db_bytes:
            contents = member_host.contents_of(self.host(found), f"{found.data_dir}/member")
            self._hosts[found.address] = replace(found, contents=contents)

    def _observation(self, probes: Iterable[Probe]) -> RestoreObservation:
        return RestoreObservation(
            now=datetime.now(UTC),
            hosts=tuple(self._hosts.values()),
            failures=dict(self._failures),
            probes=tuple(probes),
            ca_pins=self._ca_pins,
            lock_holder=self._clusters.lock_holder,
            api_serves=bool(self._config),
            leads=self._leads,
        )
