"""The three ways to etcd. A route is one way, from one place."""

import contextlib
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import CLIENT_PORT, PEER_PORT, host_of, split
from kubectl_etcd.core.model.members import Certificate
from kubectl_etcd.core.model.nodes import ETCD, KUBERNETES_DIR, ExternalEtcd, Node
from kubectl_etcd.core.safety.health import Listing, Status
from kubectl_etcd.etcd import metrics
from kubectl_etcd.etcd.address import Address
from kubectl_etcd.etcd.client import EtcdClient, EtcdError, NoAnswer, NoRoute, Rejected
from kubectl_etcd.etcd.etcdctl import EtcdctlClient
from kubectl_etcd.etcd.peer import peer_listing
from kubectl_etcd.etcd.tls import Credentials, certificate_at, presented_certificate
from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.hosts.ssh import SshHost
from kubectl_etcd.kube import streams
from kubectl_etcd.kube.api import Api, ApiDown
from kubectl_etcd.node.pki import HostPki
from kubectl_etcd.support.certificates import pins
from kubectl_etcd.support.process import Finished, TimedOut
from kubectl_etcd.support.threads import spawn

if TYPE_CHECKING:
    from kubectl_etcd.etcd.grpc_client import GrpcClient

ENVIRONMENT = "/etc/etcd.env"
# A read that took this much longer than the status may have waited for an election.
ELECTION_SECONDS = 0.5
# Behind a balancer, an API server of another cluster may be asked, which knows no such pod.
EXEC_TRIES = 6
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answer:
    status: Status
    listing: Listing | None


class Route(ABC):
    way: str
    # The address that its requests come from. "" is the workstation.
    vantage: str
    name: str

    def __str__(self) -> str:
        return f"{self.way} {self.name}".strip()

    @abstractmethod
    def client(self, url: str, seconds: float) -> EtcdClient: ...

    @abstractmethod
    def certificate(self, url: str, seconds: float) -> Certificate | None:
        """The one that the member presents."""

    def local_listing(self, url: str, seconds: float) -> Listing | None:
        """The member's own list, which needs no quorum."""
        return None

    def peer_listing(self, url: str, seconds: float) -> Listing | None:
        return None

    def accepts(self, url: str, seconds: float) -> bool:
        """Whether the member's port is seen to take a connection."""
        return False

    @abstractmethod
    def received_bytes(self, url: str, seconds: float) -> dict[int, float]:
        """What the member has had from each peer. Empty if it cannot be asked this way."""

    def ask(self, url: str, seconds: float) -> Answer:
        with contextlib.closing(self.client(url, seconds)) as client:
            read = spawn(client.members)
            status, began = client.status(), time.monotonic()
            if status.is_learner:
                return Answer(status, None)
            listing = _listing(read.result)
            if status.leader and (not listing or time.monotonic() > began + ELECTION_SECONDS):
                # One slow read proves little, and the leader that it named may be no more.
                listing = listing or _listing(client.members)
                with contextlib.suppress(EtcdError):
                    status = client.status()
            return Answer(status, listing or self.local_listing(url, seconds))


def _listing(read: Callable[[], Listing]) -> Listing | None:
    try:
        return read()
    except (NoAnswer, Rejected):
        return None


class PodRoute(Route):
    way = "pod"

    def __init__(self, api: Api, node: Node) -> None:
        pod = node.pods[ETCD]
        self.name, self.vantage = pod.name, node.address
        self._api = api
        ca = pod.flag("trusted-ca-file") or ""
        client = ca.rpartition("/")[0] + "/healthcheck-client"
        self._files = (ca, f"{client}.crt", f"{client}.key")
        plain = (url for url in pod.urls("listen-metrics-urls") if url.startswith("http://"))
        self._metrics_port = next((split(url)[1] for url in plain), None)

    def client(self, url: str, seconds: float) -> EtcdctlClient:
        return EtcdctlClient(self._execute, url, self._files, seconds)

    def _execute(self, argv: Sequence[str], seconds: float) -> Finished:
        log.debug("exec in %s: %s", self.name, " ".join([argv[2], *argv[8:10]]))
        tries = 0
        while True:
            try:
                return streams.execute(self._api, self.name, ETCD, argv, seconds)
            except TimedOut:
                raise
            except Failure as error:
                if isinstance(cause := error.__context__, OSError):
                    plain = self._api.explain(cause)
                    raise plain if isinstance(plain, ApiDown) else error from None
                # Nothing has run if the API server itself turned the request down.
                is_turned_down = getattr(cause, "status_code", None) in (401, 403, 404)
                if not is_turned_down or (tries := tries + 1) == EXEC_TRIES:
                    raise

    def accepts(self, url: str, seconds: float) -> bool:
        host, port = split(url)
        is_open = False
        if host != self.vantage:
            return False
        try:
            with streams.forward(self._api, self.name, port, seconds) as to:
                is_open = True
                to.receive()  # a refusal comes at once, and etcd waits for the client to speak
        except Failure as error:
            return is_open and isinstance(error, TimedOut)
        return False

    def received_bytes(self, url: str, seconds: float) -> dict[int, float]:
        if host_of(url) != self.vantage or not self._metrics_port:
            return {}
        text = b""
        with (
            contextlib.suppress(Failure),
            streams.forward(self._api, self.name, self._metrics_port, seconds) as to,
        ):
            to.send(metrics.REQUEST)
            while not metrics.is_enough(text) and (more := to.receive()):
                text += more
        return metrics.received_bytes(text) if metrics.is_enough(text) else {}

    def certificate(self, url: str, seconds: float) -> Certificate | None:
        host, port = split(url)
        if host != self.vantage:
            return None
        with (
            contextlib.suppress(Failure),
            streams.forward(self._api, self.name, port, seconds) as to,
        ):
            return presented_certificate(to.send, to.receive, _holder(url))
        return None


class GrpcRoute(Route):
    @abstractmethod
    def credentials(self) -> Credentials: ...

    @abstractmethod
    def address(self, host: str, port: int) -> Address: ...

    def client(self, url: str, seconds: float) -> "GrpcClient":
        # Imported here, since it costs a fifth of a second that the way through pods can spare.
        from kubectl_etcd.etcd.grpc_client import GrpcClient

        try:
            credentials = self.credentials()
            return GrpcClient(self.address(*split(url)), credentials, seconds)
        except Failure as error:
            raise NoRoute(str(error)) from error

    def received_bytes(self, url: str, seconds: float) -> dict[int, float]:
        with contextlib.suppress(Failure):
            text = metrics.metrics_at(self.address(*split(url)), self.credentials(), seconds)
            return metrics.received_bytes(text)
        return {}

    def local_listing(self, url: str, seconds: float) -> Listing | None:
        with (
            contextlib.suppress(EtcdError),
            contextlib.closing(self.client(url, seconds)) as client,
        ):
            return client.members(linearizable=False)
        return None

    def peer_listing(self, url: str, seconds: float) -> Listing | None:
        # Beside another client port, 2380 would be another cluster's.
        with contextlib.suppress(Failure):
            if split(url)[1] == CLIENT_PORT:
                return peer_listing(
                    self.address(host_of(url), PEER_PORT), self.credentials(), seconds
                )
        return None

    def certificate(self, url: str, seconds: float) -> Certificate | None:
        with contextlib.suppress(Failure):
            return certificate_at(self.address(*split(url)), seconds, _holder(url))
        return None


class DirectRoute(GrpcRoute):
    way = "pki"
    name = ""

    def __init__(self, credentials: Credentials, vantage: str = "") -> None:
        self.vantage = vantage
        self._credentials = credentials

    def credentials(self) -> Credentials:
        return self._credentials

    def address(self, host: str, port: int) -> Address:
        return Address(host, port)


@dataclass(frozen=True)
class Expectation:
    """What a host must have, to be taken for one of this cluster's."""

    ca_pins: frozenset[str]
    external: ExternalEtcd | None

    def credentials_in(self, pki: HostPki) -> Credentials:
        theirs = pins(pki.cluster_ca)
        if theirs and self.ca_pins and not theirs & self.ca_pins:
            raise Failure(f"{pki.names[0]} belongs to another cluster than the kubeconfig's")
        return Credentials.checked(pki.names, pki.contents)


class SshRoute(GrpcRoute):
    way = "ssh"

    def __init__(
        self, connector: Connector, name: str, address: str, expected: Expectation
    ) -> None:
        self.name, self.vantage = name, address
        self._connector = connector
        self._expected = expected
        self._guard = threading.Lock()
        self._credentials: Credentials | None = None
        self.client_urls: list[str] = []
        self.listed_urls: list[str] = []

    def screen(self) -> None:
        """For a host that is only a guess: it must look like a node before sudo is tried."""
        self._connector.ssh(self.name).connect(
            only_if_it_has=(KUBERNETES_DIR, ENVIRONMENT, f"{ENVIRONMENT}.parked")
        )
        self.credentials()

    def credentials(self) -> Credentials:
        with self._guard:
            if not self._credentials:
                host = self._connector.of_node(self.name, self.vantage)
                pki = HostPki(host, self._expected.external)
                self._credentials = self._expected.credentials_in(pki)
                self.client_urls, self.listed_urls = pki.client_urls, pki.listed_urls
            return self._credentials

    def address(self, host: str, port: int) -> Address:
        way = self._connector.of_node(self.name, self.vantage)
        return Address(host, port, way.tunnel(host, port) if isinstance(way, SshHost) else None)

    def accepts(self, url: str, seconds: float) -> bool:
        # Not through a tunnel, whose near end accepts whatever is at the far one.
        address, port = split(url)
        with contextlib.suppress(Failure):
            host = self._connector.of_node(self.name, self.vantage)
            script, limit = Script("ports/accepts"), f"{seconds:.2f}"
            return b"accepts" in host.run(script, address=address, port=str(port), limit=limit)
        return False

    def ask(self, url: str, seconds: float) -> Answer:
        try:
            return super().ask(url, seconds)
        except NoAnswer:
            way = self._connector.of_node(self.name, self.vantage)
            if isinstance(way, SshHost) and (failure := way.tunnel_failure()):
                raise NoRoute(failure) from None
            raise


def _holder(url: str) -> str:
    return f"the certificate at {url.removeprefix('https://')}"
