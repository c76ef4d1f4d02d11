"""One run's connection to a cluster, and a look at it."""

import contextlib
import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from types import TracebackType

from kubectl_etcd.core.addresses import client_url, host_of
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.intent import Departure
from kubectl_etcd.core.members import CORRUPT, Certificate, Etcd
from kubectl_etcd.core.nodes import (
    API_SERVER,
    CALLERS_KUBECONFIG,
    CLUSTER_INFO,
    ENDPOINT,
    KUBE_PROXY,
    ApiReference,
    KubeadmConfig,
    Node,
)
from kubectl_etcd.core.probes import Probe, assemble
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.kube import kubeconfig, nodes, references
from kubectl_etcd.kube.api import Api, ApiDown, ApiRefusal, Json
from kubectl_etcd.kube.host_pods import HostPods
from kubectl_etcd.kubeadm import config as kubeadm_config
from kubectl_etcd.operations import events, store
from kubectl_etcd.operations.inputs import inventory_of
from kubectl_etcd.operations.options import Access
from kubectl_etcd.operations.probing import Reply, Round
from kubectl_etcd.operations.routes import DirectRoute, GrpcRoute, Route
from kubectl_etcd.operations.strays import find_strays
from kubectl_etcd.operations.survivors import Survivors
from kubectl_etcd.operations.ways import Ways
from kubectl_etcd.support.certificates import pins
from kubectl_etcd.support.threads import each, spawn

# Seconds that a member has to answer a survivor: for a report, and before a change.
GLANCE, SCRUTINY = 0.7, 2.0
API_SECONDS, SLOW_SECONDS = 10, 4
# `status` does not wait as long for the API when etcd can be reached without it.
OPTIONAL_API_SECONDS = 3
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Kubernetes:
    config: KubeadmConfig | None = None
    error: str = ""
    nodes: list[Node] = field(default_factory=list)
    references: tuple[ApiReference, ...] = ()
    ca_pins: frozenset[str] = frozenset()
    # kubeadm-config's own metadata, by which its etcd is recognised.
    metadata: Json = field(default_factory=dict)


class Session:
    def __init__(self, access: Access, *, for_change: bool, thorough: bool = False) -> None:
        self.access = access
        self._for_change = for_change
        self._is_thorough = thorough or for_change
        self._no_api: Failure | None = None
        self._is_foreign: bool | None = None
        self.maybe_api: Api | None = None
        try:
            loaded = kubeconfig.load(access.kubeconfig, access.context)
            self.maybe_api = Api(loaded, access.request_timeout or API_SECONDS)
        except kubeconfig.NoKubeconfig as error:
            self._no_api = error
        self.inventory = inventory_of(access)
        self.connector = (
            Connector(access.ssh_config, access.ssh_user, self.inventory)
            if access.allows_ssh
            else None
        )
        self.host_pods = HostPods(self.maybe_api) if self.maybe_api else None
        # Addresses outside the cluster whose etcd is asked too, since it may be a rival.
        self.suspects: set[str] = set()
        self._strays: tuple[Departure, ...] | None = None
        self._ways = Ways(access, self.maybe_api, self.connector)
        if self._no_api and not self._ways.needs_no_api:
            raise self._no_api
        if self.maybe_api and self._ways.needs_no_api and not for_change:
            self.maybe_api.seconds = access.request_timeout or OPTIONAL_API_SECONDS
        # The lease of the lock that this process holds.
        self.own_lease = 0
        self.survivors = self.events_survivors = Survivors(Etcd(0, ()), (), None)
        self.routes: list[Route] = []
        self.stored = store.Stored()

    def __enter__(self) -> "Session":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        if self.host_pods:
            self.host_pods.close()
        if self.connector:
            self.connector.close()

    @property
    def api(self) -> Api:
        if not self.maybe_api:
            raise self._no_api or Failure("There is no kubeconfig.")
        return self.maybe_api

    def observe(self) -> Cluster:
        cluster = self._observe()
        if self._strays is None:
            self._strays = find_strays(cluster, self.routes, self.maybe_api)
            if self._strays:
                self.suspects |= {stray.address for stray in self._strays}
                cluster = self._observe()
        return replace(cluster, strays=self._strays)

    def _observe(self) -> Cluster:
        kube = self._read_kubernetes()
        readiness = spawn(lambda: self._ask_api_servers(kube.nodes))
        known = [url for _, url in self.survivors.routes.values()]
        self.routes, seeds = self._ways.find(kube.config, kube.nodes, kube.ca_pins, known)
        second = spawn(lambda: events.look(kube.config, kube.nodes, self.routes, self._patience))
        # Every listed member of an external etcd may have left since.
        seeds = seeds or known if not kube.config or not kube.config.external else [*seeds, *known]
        etcd, replies, certificates = self._probe(kube, seeds)
        self.survivors = Survivors(etcd, replies, self.access.request_timeout)
        identity = spawn(lambda: self._etcd_is_foreign(kube))
        self.stored = stored = self._read_store(etcd)
        side = second.result()
        if side.etcd and side.etcd.cluster_id == etcd.cluster_id:
            side = events.Events()
        if side.etcd:
            self.events_survivors = Survivors(side.etcd, side.replies, self.access.request_timeout)
        return Cluster(
            etcd=etcd,
            now=datetime.now(UTC),
            config=kube.config,
            api_error=kube.error,
            nodes=tuple(self._complete(kube, etcd, self._ask_again(readiness.result(), etcd))),
            references=kube.references,
            ca_pins=kube.ca_pins,
            etcd_is_foreign=identity.result(),
            certificates=certificates,
            operations=stored.operations,
            unreadable_records=stored.unreadable,
            lock_holder=self.lock_holder,
            inventory=self.inventory,
            etcd_ca_pins=self._etcd_ca_pins()
            if kube.config and kube.config.external
            else frozenset(),
            events=side.etcd,
            events_error=side.error,
        )

    def leads(self) -> tuple[Cluster, list[str]]:
        """What is known without etcd, and the URLs at which members may be."""
        try:
            kube = self._read_kubernetes()
        except Failure as error:  # an API server on the wrong data may say anything
            kube = _Kubernetes(error=str(error), ca_pins=pins(self.api.ca))
        self.routes, seeds = self._ways.find(kube.config, kube.nodes, kube.ca_pins)
        known = (kube.config, kube.error, tuple(kube.nodes))
        return Cluster(
            Etcd(0, ()), datetime.now(UTC), *known, ca_pins=kube.ca_pins, inventory=self.inventory
        ), seeds

    def ask(self, routes: Sequence[Route], seeds: Iterable[str]) -> list[Probe]:
        """Only etcd, which may not answer at all."""
        replies = Round(routes, self._patience).run(seeds)
        probes = [reply.probe for reply in replies]
        etcd = assemble(probes) or Etcd(0, ())
        self.survivors = Survivors(etcd, replies, self.access.request_timeout)
        self.stored = self._read_store(etcd)
        return probes

    @property
    def lock_holder(self) -> str | None:
        """Unless it is this process."""
        lock = self.stored.lock
        return store.holder_of(lock.value) if lock and lock.lease != self.own_lease else None

    @property
    def _patience(self) -> float:
        return max(SCRUTINY if self._is_thorough else GLANCE, self.access.request_timeout or 0)

    def _read_kubernetes(self) -> _Kubernetes:
        if not (api := self.maybe_api):
            return _Kubernetes(error=str(self._no_api))
        found = spawn(lambda: nodes.control_plane(api))
        info = spawn(lambda: references.cluster_info(api))
        proxy = spawn(lambda: references.kube_proxy_server(api))
        try:
            document = api.find(references.KUBEADM_CONFIG)
            if not (text := (document or {}).get("data", {}).get("ClusterConfiguration")):
                raise Failure(
                    f"The cluster at {api.server} was not built by kubeadm: it has no "
                    "ClusterConfiguration in the ConfigMap kube-system/kubeadm-config."
                )
            config = kubeadm_config.parse(text)
            servers = {
                CALLERS_KUBECONFIG: api.server,
                ENDPOINT: config.endpoint,
                CLUSTER_INFO: info.result()[0],
                KUBE_PROXY: proxy.result(),
            }
            named = each(
                lambda item: references.reference(*item), (s for s in servers.items() if s[1])
            )
            ca_pins = pins(info.result()[1]) or pins(api.ca)
            metadata = (document or {})["metadata"]
            return _Kubernetes(
                config,
                "",
                list(map(self._with_access_ip, found.result())),
                tuple(named),
                ca_pins,
                metadata,
            )
        except (ApiDown, ApiRefusal) as error:
            # A refusal by a server that works is the operator's to mend, not to go around.
            if isinstance(error, ApiRefusal) and (error.status or not self._ways.needs_no_api):
                raise Failure(f"Kubernetes cannot be read: {error}") from None
            return _Kubernetes(error=str(error), ca_pins=pins(api.ca))

    def _with_access_ip(self, node: Node) -> Node:
        """Through NAT, a member is known by an address that its Node does not show."""
        machine = self.inventory.at(node.address)
        is_new = machine and machine.access_ip and machine.access_ip not in node.addresses
        extra = (machine.access_ip or "",) if machine and is_new else ()
        return replace(node, addresses=(*node.addresses, *extra))

    def _etcd_ca_pins(self) -> frozenset[str]:
        """Of the CAs by which members have been verified."""
        routes = (route for route, _ in self.survivors.routes.values())
        return pins(b"\n".join(r.credentials().ca for r in routes if isinstance(r, GrpcRoute)))

    def _probe(
        self, kube: _Kubernetes, seeds: list[str]
    ) -> tuple[Etcd, list[Reply], tuple[Certificate, ...]]:
        routes, seeds = self.routes, list(dict.fromkeys(seeds))
        if not routes or not seeds:
            raise Failure(_no_way_in(kube, self._ways.obstacles))
        presented: list[Future[Certificate | None]] = []
        for seed in () if self._for_change else seeds:
            own = [r for r in routes if r.way == routes[0].way and r.vantage in ("", host_of(seed))]
            presented.append(spawn(partial((own or routes)[0].certificate, seed, 2)))
        seeds += map(client_url, sorted(self.suspects))
        replies = Round(routes, self._patience).run(seeds)
        etcd = assemble([reply.probe for reply in replies])
        if etcd and any(rival.cluster_id == etcd.cluster_id for rival in etcd.rivals):
            # Two lists differ honestly if a member came or went between them.
            replies = Round(routes, self._patience).run(seeds)
            etcd = assemble([reply.probe for reply in replies])
        if not etcd:
            raise Failure(_no_answer(kube, replies))
        certificates = [future.result() for future in wait(presented, 0).done]
        if isinstance(routes[0], DirectRoute):
            certificates += routes[0].credentials().certificates
        return etcd, replies, tuple(sorted(filter(None, certificates), key=str))

    def _read_store(self, etcd: Etcd) -> store.Stored:
        # Under CORRUPT etcd 3.5 reads nothing, and the alarm refuses every change but its cure.
        if not etcd.is_available or etcd.raised(CORRUPT):
            return store.Stored()
        return store.read(self.survivors)

    def _etcd_is_foreign(self, kube: _Kubernetes) -> bool:
        """Whether the etcd that answers lacks this cluster's own kubeadm-config."""
        ways = {route.way for route, _ in self.survivors.routes.values()}
        if self._is_foreign is None and kube.config and (ways != {"pod"} or self.access.endpoints):
            servers = (node.pods[API_SERVER] for node in kube.nodes if API_SERVER in node.pods)
            prefix = next(filter(None, (pod.flag("etcd-prefix") for pod in servers)), "registry")
            key = f"/{prefix.strip('/')}/configmaps/kube-system/kubeadm-config"
            with contextlib.suppress(EtcdError):
                self._is_foreign = not any(
                    kube.metadata["uid"].encode() in entry.value
                    # An encrypted value hides the UID.
                    or (
                        entry.value.startswith(b"k8s:enc:")
                        and str(entry.modified) == kube.metadata["resourceVersion"]
                    )
                    for entry in self.survivors.any(lambda client: client.get(key))
                )
        return bool(self._is_foreign)

    def _ask_api_servers(self, known: list[Node]) -> list[Node]:
        if not self._is_thorough:
            return known
        return each(lambda node: nodes.probed(self.api, node, 1), known)

    def _ask_again(self, asked: list[Node], etcd: Etcd) -> list[Node]:
        """A slow API server on a live host must not pass for one that is down."""

        def again(node: Node) -> Node:
            own = [m for m in etcd.members if set(m.all_addresses) & set(node.all_addresses)]
            is_alive = any(member.answers for member in own) if own else node.ready
            was_silent = node.api_is_ready is False and not node.is_up
            return nodes.probed(self.api, node, SLOW_SECONDS) if was_silent and is_alive else node

        return each(again, asked)

    def _complete(self, kube: _Kubernetes, etcd: Etcd, known: list[Node]) -> list[Node]:
        """Adds the Nodes that have the name of a member which no known Node accounts for."""
        addresses = {address for node in known for address in node.all_addresses}
        unplaced = (m for m in etcd.members if addresses.isdisjoint(m.all_addresses))
        names = {member.name.lower() for member in unplaced if member.name}
        names -= {node.name for node in known}
        return known + (nodes.named(self.api, names) if kube.config and names else [])


def _no_way_in(kube: _Kubernetes, obstacles: list[str]) -> str:
    if kube.config and kube.config.external:
        return "etcd is external, and has no pod to ask. Give SSH access, or its certificates."
    if kube.config:
        cause = "No etcd pod is known to the API"
    else:
        cause = f"Kubernetes cannot be read: {kube.error.rstrip('.')}"
    tried = "".join(f"\n  {obstacle}" for obstacle in obstacles[:3])
    return (
        f"{cause}.{tried}\nTo reach etcd without the API, run this on a control-plane node, or:\n"
        "  kubectl etcd status --endpoints ADDRESS --host-access ssh\n"
        "  kubectl etcd status --endpoints ADDRESS --pki-dir DIR"
    )


def _no_answer(kube: _Kubernetes, replies: list[Reply]) -> str:
    causes: dict[str, list[str]] = {}
    for probe in (reply.probe for reply in replies):
        if probe.status:
            cause = "answers, but gives no member list"
        elif probe.tls_failure:
            cause = f"fails TLS: {probe.tls_failure}"
        else:
            cause = "does not answer" if probe.silent_from else probe.obstacle or "does not answer"
        causes.setdefault(cause, []).append(host_of(probe.url))
    lines = [f"  {', '.join(hosts)}: {cause}" for cause, hosts in causes.items()]
    if kube.error:
        lines.append(f"  the API: {kube.error}")
    return "\n".join(
        [
            "No etcd member could be read.",
            *lines,
            "Check the credentials, or name a member that runs with --endpoints.",
        ]
    )
