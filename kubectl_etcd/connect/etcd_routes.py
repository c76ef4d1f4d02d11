"""Which routes to etcd there are, and at which addresses to begin asking."""

import os
from collections.abc import Sequence
from functools import partial

from kubectl_etcd.connect.access import Access
from kubectl_etcd.connect.routes import (
    ENVIRONMENT,
    DirectRoute,
    Expectation,
    PodRoute,
    Route,
    SshRoute,
)
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import (
    CLIENT_PORT,
    canonical,
    client_url,
    host_of,
    is_loopback,
    url,
)
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    ETCD,
    MANIFESTS_DIR,
    PARKED_DIR,
    KubeadmConfig,
    Node,
)
from kubectl_etcd.etcd.tls import Credentials
from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.hosts.local import LocalHost
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node import pki
from kubectl_etcd.support.threads import settle, spawn


def _is_here() -> bool:
    """Whether this machine runs a member or an API server."""
    manifests = (
        f"{at}/{name}.yaml" for at in (MANIFESTS_DIR, PARKED_DIR) for name in (ETCD, API_SERVER)
    )
    return any(map(os.path.exists, (*manifests, ENVIRONMENT, f"{ENVIRONMENT}.parked")))


class EtcdRoutes:
    def __init__(self, access: Access, api: Api | None, connector: Connector | None) -> None:
        self._access = access
        self._api = api
        self._connector = connector
        self._seeds = [client_url(endpoint) for endpoint in access.endpoints]
        self._direct = self._given_credentials() if access.has_credentials else None
        self._ssh: dict[str, SshRoute] = {}
        self._has_looked_here = False
        # Why a way that was tried is not offered.
        self.obstacles: list[str] = []

    def _given_credentials(self) -> DirectRoute:
        access = self._access
        files = pki.client_files(access.pki_dir, access.cacert, access.cert, access.key)
        contents = [pki.read_file(file) for file in files]
        return DirectRoute(Credentials.checked([str(file) for file in files], contents))

    @property
    def needs_no_api(self) -> bool:
        return bool(self._direct or self._seeds or self._access.prefers_ssh or _is_here())

    def find(
        self,
        config: KubeadmConfig | None,
        nodes: list[Node],
        ca_pins: frozenset[str],
        known: Sequence[str] = (),
    ) -> tuple[list[Route], list[str]]:
        """`known` are the URLs of members that have answered before."""
        expected = Expectation(ca_pins, config.external if config else None)
        if not self._direct and not self._has_looked_here:
            self._look_here(expected)
        with_etcd = [node for node in nodes if ETCD in node.pods]
        seeds = [
            *self._seeds,
            *(client_url(u) for n in with_etcd for u in n.pods[ETCD].urls("advertise-client-urls")),
            *map(client_url, expected.external.endpoints if expected.external else ()),
        ]
        if not seeds and self._access.pki_dir:
            seeds = [url(a, CLIENT_PORT) for a in pki.member_addresses(self._access.pki_dir)]

        if not config and not self._seeds:
            seeds += self._guess_hosts(expected)
        planes = {node.address: node.name for node in nodes if node.is_control_plane}
        # Only a member's own host can show that another is dead.
        members = {at: at for at in map(host_of, (*seeds, *known)) if not is_loopback(at)}
        places = planes if config and not config.external else {**members, **planes}
        ssh = self._through_ssh(places, expected)
        if not config and not self._seeds:
            ssh = list(self._ssh.values())
        pods = [PodRoute(self._api, node) for node in with_etcd if self._api]
        indirect = [*ssh, *pods] if self._access.prefers_ssh else [*pods, *ssh]
        return [*filter(None, [self._direct]), *indirect], list(dict.fromkeys(seeds))

    def _look_here(self, expected: Expectation) -> None:
        """On a control-plane node, its own PKI is the shortest way."""
        self._has_looked_here = True
        if not _is_here():
            return
        try:
            found = pki.HostPki(LocalHost(), expected.external)
            credentials = expected.credentials_in(found)
        except Failure as error:
            self.obstacles.append(str(error))
            return
        urls = [client_url(own) for own in found.client_urls]
        self._direct = DirectRoute(credentials, host_of(urls[0]) if urls else "")
        self._seeds += [*urls, *map(client_url, found.listed_urls)]

    def _through_ssh(self, places: dict[str, str], expected: Expectation) -> list[SshRoute]:
        if not self._connector:
            return []
        for address, name in places.items():
            self._ssh.setdefault(address, SshRoute(self._connector, name, address, expected))
        return [self._ssh[address] for address in places]

    def _guess_hosts(self, expected: Expectation) -> list[str]:
        """With no API to list the nodes, the first host in --ssh-config that is one will do."""
        if not (connector := self._connector):
            return []

        def visit(alias: str) -> SshRoute:
            route = SshRoute(connector, alias, canonical(connector.address_of(alias)), expected)
            route.screen()
            if not route.client_urls and not route.listed_urls:
                raise Failure(f"{alias} runs no etcd")
            route.vantage = host_of(route.client_urls[0]) if route.client_urls else route.vantage
            connector.remember(route.vantage, connector.named(alias))
            return route

        seeds: list[str] = []
        visits = [spawn(partial(visit, alias)) for alias in connector.aliases()]
        for finished in settle(visits, after_a_success=0.5):
            try:
                route = finished.result()
            except Failure as error:
                self.obstacles.append(str(error))
                continue
            self._ssh[route.vantage] = route
            seeds += map(client_url, (*route.client_urls, *route.listed_urls))
        return seeds
