"""One run's connection to a cluster, and a look at it."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from types import TracebackType

from kubectl_etcd.core.addresses import client_url, host_of
from kubectl_etcd.core.cluster import Cluster, Effort
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.intent import Departure
from kubectl_etcd.core.members import CORRUPT, Certificate, Etcd
from kubectl_etcd.core.nodes import API_SERVER, ETCD, Node
from kubectl_etcd.core.probes import Probe, assemble
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.kube import kubeconfig
from kubectl_etcd.kube.api import Api, ApiDown
from kubectl_etcd.kube.host_pods import HostPods
from kubectl_etcd.operations import dead_ends, events, kubernetes_side, store
from kubectl_etcd.operations.glance import Glance, glance
from kubectl_etcd.operations.history import History
from kubectl_etcd.operations.inputs import inventory_of
from kubectl_etcd.operations.kubernetes_side import Kubernetes
from kubectl_etcd.operations.options import Access
from kubectl_etcd.operations.probing import Reply, Round
from kubectl_etcd.operations.routes import DirectRoute, GrpcRoute, PodRoute, Route
from kubectl_etcd.operations.strays import find_strays
from kubectl_etcd.operations.survivors import Survivors, cause_of
from kubectl_etcd.operations.ways import Ways
from kubectl_etcd.support.certificates import pins
from kubectl_etcd.support.threads import spawn

# Seconds that a member has to answer a survivor: for a report, and before a change.
GLANCE, SCRUTINY = 0.7, 2.0
LAST_RESORT = 8.0
API_SECONDS = 10
# `status` does not wait as long for the API when etcd can be reached without it.
OPTIONAL_API_SECONDS = 3


class Session:
    def __init__(self, access: Access, *, for_change: bool, thorough: bool = False) -> None:
        self.access = access
        self._for_change = for_change
        self._is_thorough = thorough or for_change
        self._no_api: Failure | None = None
        self._is_foreign: bool | None = None
        self.maybe_api: Api | None = None
        try:
            loaded = kubeconfig.load(
                access.kubeconfig, access.context, access.as_user, access.as_groups
            )
            self.maybe_api = Api(loaded, access.request_timeout or API_SECONDS)
        except kubeconfig.NoKubeconfig as error:
            self._no_api = error
        self.inventory = inventory_of(access)
        self.connector = (
            Connector(access.ssh_config, access.ssh_user, self.inventory)
            if access.allows_ssh
            else None
        )
        self.history = History(self.maybe_api)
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
        self.own_lease: int | None = None
        self.survivors = self.events_survivors = Survivors(Etcd(0, ()), (), None)
        self.routes: list[Route] = []
        self.stored = store.Stored()

    def __enter__(self) -> "Session":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self.history.end(has_failed=kind is not None)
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

    @property
    def effort(self) -> Effort:
        access = self.access
        config = ("-F", str(access.ssh_config)) if access.ssh_config else ()
        user = ("-l", access.ssh_user) if access.ssh_user else ()
        ssh = ("ssh", *config, *user) if access.prefers_ssh else ()
        return Effort(access.request_timeout or 0, ssh)

    def _observe(self, *, is_again: bool = False) -> Cluster:
        kube = self._read_kubernetes()
        readiness = spawn(lambda: self._ask_api_servers(kube.nodes))
        known = [url for _, url in self.survivors.routes.values()]
        self.routes, seeds = self._ways.find(kube.config, kube.nodes, kube.ca_pins, known)
        second = spawn(lambda: events.look(kube.config, kube.nodes, self.routes, self._patience))
        is_external = bool(kube.config and kube.config.external)
        # Every listed member of an external etcd may have left since.
        seeds = [*seeds, *known] if is_external or not seeds else seeds
        seeds = list(dict.fromkeys(seeds))
        if not self.routes or not seeds:
            raise dead_ends.no_way_in(kube, self._ways.obstacles)
        presented = [] if self._for_change else self._ask_for_certificates(seeds)
        seen = self._glance(kube, seeds)
        etcd, replies = self._probe(kube, seeds, seen.replies if seen else None)
        self.survivors = Survivors(etcd, replies, self.access.request_timeout)
        if (
            self.maybe_api
            and kubernetes_side.avoid_rivals(self.api, kube, etcd, for_change=self._for_change)
            and not is_again
        ):
            return self._observe(is_again=True)
        identity = spawn(lambda: self._identify(kube, etcd))
        stored, records_error = (seen.stored, "") if seen else self._try_the_store(etcd)
        self.stored = stored
        side = second.result()
        if side.etcd and side.etcd.cluster_id == etcd.cluster_id:
            side = events.Events()
        if side.etcd:
            self.events_survivors = Survivors(side.etcd, side.replies, self.access.request_timeout)
        identity_error = identity.result()
        try:
            nodes = self._completed(readiness.result(), etcd) if kube.config else []
        except ApiDown as error:
            kube, nodes = kubernetes_side.unread(self.api, str(error)), []
        return Cluster(
            etcd=etcd,
            now=datetime.now(UTC),
            config=kube.config,
            api_error=kube.error,
            nodes=tuple(nodes),
            references=kube.references,
            ca_pins=kube.ca_pins,
            etcd_is_foreign=bool(self._is_foreign),
            certificates=self._certificates(presented),
            operations=stored.operations,
            unreadable_records=stored.unreadable,
            lock_holder=self.lock_holder,
            inventory=self.inventory,
            etcd_ca_pins=self._etcd_ca_pins() if is_external else frozenset(),
            events=side.etcd,
            events_error=side.error,
            has_kubeconfig=bool(self.maybe_api),
            api_is_empty=kube.is_empty,
            identity_error=identity_error,
            records_error=records_error,
            effort=self.effort,
        )

    def leads(self) -> tuple[Cluster, list[str]]:
        """What is known without etcd, and the URLs at which members may be."""
        try:
            kube = self._read_kubernetes()
        except Failure as error:  # an API server on the wrong data may say anything
            kube = kubernetes_side.unread(self.api, str(error))
        if self.maybe_api:
            self.api.required = None  # the data are about to be replaced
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

    def _read_kubernetes(self) -> Kubernetes:
        if not self.maybe_api:
            return Kubernetes(error=str(self._no_api))
        return kubernetes_side.read(self.api, self.inventory, is_needed=not self._ways.needs_no_api)

    def _ask_api_servers(self, known: list[Node]) -> list[Node]:
        if not known:
            return known
        return kubernetes_side.ask_api_servers(self.api, known, every=self._is_thorough)

    def _completed(self, known: list[Node], etcd: Etcd) -> list[Node]:
        asked = kubernetes_side.ask_again(self.api, known, etcd, self._patience)
        return kubernetes_side.with_namesakes(self.api, etcd, asked)

    def _etcd_ca_pins(self) -> frozenset[str]:
        """Of the CAs by which members have been verified."""
        routes = (route for route, _ in self.survivors.routes.values())
        return pins(b"\n".join(r.credentials().ca for r in routes if isinstance(r, GrpcRoute)))

    def _ask_for_certificates(self, seeds: list[str]) -> list[Future[Certificate | None]]:
        def presented(seed: str) -> Certificate | None:
            best = [route for route in self.routes if route.way == self.routes[0].way]
            own = (route for route in best if route.vantage in ("", host_of(seed)))
            return next(own, best[0]).certificate(seed, 2)

        return [spawn(partial(presented, seed)) for seed in seeds]

    def _certificates(self, asked: list[Future[Certificate | None]]) -> tuple[Certificate, ...]:
        """A dead member's is not waited for."""
        found = [future.result() for future in wait(asked, 0).done]
        if isinstance(self.routes[0], DirectRoute):
            found += self.routes[0].credentials().certificates
        return tuple(sorted(filter(None, found), key=str))

    def _glance(self, kube: Kubernetes, seeds: list[str]) -> Glance | None:
        seems_well = all(n.ready and n.pods[ETCD].ready for n in kube.nodes if ETCD in n.pods)
        if self._is_thorough or self.suspects or not seems_well:
            return None
        return glance(route, seeds) if isinstance(route := self.routes[0], PodRoute) else None

    def _probe(
        self, kube: Kubernetes, seeds: list[str], replies: list[Reply] | None
    ) -> tuple[Etcd, list[Reply]]:
        routes, seeds = self.routes, [*seeds, *map(client_url, sorted(self.suspects))]
        replies = replies or Round(routes, self._patience).run(seeds)
        etcd = assemble([reply.probe for reply in replies])
        if etcd and any(rival.cluster_id == etcd.cluster_id for rival in etcd.rivals):
            # Two lists differ honestly if a member came or went between them.
            replies = Round(routes, self._patience).run(seeds)
            etcd = assemble([reply.probe for reply in replies])
        if not etcd and any(reply.is_route_slow for reply in replies):
            replies = Round(routes, max(self._patience, LAST_RESORT)).run(seeds)
            etcd = assemble([reply.probe for reply in replies])
        if not etcd:
            raise dead_ends.no_answer(kube, replies, self.effort)
        return etcd, replies

    def _read_store(self, etcd: Etcd) -> store.Stored:
        # Under CORRUPT etcd 3.5 reads nothing, and the alarm refuses every change but its cure.
        if not etcd.is_available or etcd.raised(CORRUPT):
            return store.Stored()
        return store.read(self.survivors)

    def _try_the_store(self, etcd: Etcd) -> tuple[store.Stored, str]:
        """A report goes on without the lock and the records, and says so. A change does not."""
        try:
            return self._read_store(etcd), ""
        except EtcdError as error:
            if self._for_change:
                raise
            return store.Stored(), cause_of(error)

    def _identify(self, kube: Kubernetes, etcd: Etcd) -> str:
        """Looks for this cluster's own kubeadm-config in etcd. Returns why that failed, if so."""
        if not etcd.is_available:
            return ""
        ways = {route.way for route, _ in self.survivors.routes.values()}
        if self._is_foreign is None and kube.config and (ways != {"pod"} or self.access.endpoints):
            servers = (node.pods[API_SERVER] for node in kube.nodes if API_SERVER in node.pods)
            prefix = next(filter(None, (pod.flag("etcd-prefix") for pod in servers)), "registry")
            key = f"/{prefix.strip('/')}/configmaps/kube-system/kubeadm-config"
            try:
                self._is_foreign = not any(
                    kube.metadata["uid"].encode() in entry.value
                    # An encrypted value hides the UID.
                    or (
                        entry.value.startswith(b"k8s:enc:")
                        and str(entry.modified) == kube.metadata["resourceVersion"]
                    )
                    for entry in self.survivors.any(lambda client: client.get(key))
                )
            except EtcdError as error:
                # Under CORRUPT no key can be read, which must not block the cure.
                return "" if etcd.raised(CORRUPT) else cause_of(error)
        return ""
