"""Reads Kubernetes and probes every etcd member."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.connect.etcd import Reply, cause_of
from kubectl_etcd.connect.routes import DirectRoute, GrpcRoute, PodRoute, Route
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import client_url, host_of
from kubectl_etcd.core.model.cluster import Cluster, Effort
from kubectl_etcd.core.model.intent import Departure
from kubectl_etcd.core.model.members import CORRUPT, Certificate, Etcd
from kubectl_etcd.core.model.nodes import API_SERVER, ETCD, Node
from kubectl_etcd.core.safety.health import Probe, assemble
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.kube.api import ApiDown
from kubectl_etcd.observe import events, failures, kubernetes, store
from kubectl_etcd.observe.kubernetes import Kubernetes
from kubectl_etcd.observe.one_pod import Answers, ask_from_one_pod
from kubectl_etcd.observe.probing import Round
from kubectl_etcd.observe.strays import find_strays
from kubectl_etcd.support.certificates import pins
from kubectl_etcd.support.threads import spawn

# Seconds that a member has to answer a survivor: for a report, and before a change.
REPORT_SECONDS, CHANGE_SECONDS = 0.7, 2.0
LAST_RESORT = 8.0


class ClusterObserver:
    def __init__(
        self, connections: Connections, *, for_change: bool, thorough: bool = False
    ) -> None:
        self.connections = connections
        self._access, self._api = connections.access, connections.maybe_api
        self._etcd, self._finder = connections.etcd, connections.etcd_routes
        self._for_change = for_change
        self._is_thorough = thorough or for_change
        self._is_foreign: bool | None = None
        # Addresses outside the cluster whose etcd is asked too, since it may be a rival.
        self.suspects: set[str] = set()
        self._strays: tuple[Departure, ...] | None = None
        self.routes: list[Route] = []
        self.stored = store.Stored()

    def observe(self) -> Cluster:
        cluster = self._observe()
        if self._strays is None:
            self._strays = find_strays(cluster, self.routes, self._api)
            if self._strays:
                self.suspects |= {stray.address for stray in self._strays}
                cluster = self._observe()
        return replace(cluster, strays=self._strays)

    @property
    def effort(self) -> Effort:
        access = self._access
        config = ("-F", str(access.ssh_config)) if access.ssh_config else ()
        user = ("-l", access.ssh_user) if access.ssh_user else ()
        ssh = ("ssh", *config, *user) if access.prefers_ssh else ()
        return Effort(access.request_timeout or 0, ssh)

    def _observe(self, *, is_again: bool = False) -> Cluster:
        kube = self._read_kubernetes()
        readiness = spawn(lambda: self._ask_api_servers(kube.nodes))
        known = [url for _, url in self._etcd.routes.values()]
        self.routes, seeds = self._finder.find(kube.config, kube.nodes, kube.ca_pins, known)
        second = spawn(lambda: events.look(kube.config, kube.nodes, self.routes, self._patience))
        is_external = bool(kube.config and kube.config.external)
        # Every listed member of an external etcd may have left since.
        seeds = [*seeds, *known] if is_external or not seeds else seeds
        seeds = list(dict.fromkeys(seeds))
        if not self.routes or not seeds:
            raise failures.no_route(kube, self._finder.obstacles)
        presented = [] if self._for_change else self._ask_for_certificates(seeds)
        seen = self._ask_from_one_pod(kube, seeds)
        etcd, replies = self._probe(kube, seeds, seen.replies if seen else None)
        self._etcd.update(etcd, replies, self.routes)
        if (
            self._api
            and kubernetes.avoid_rivals(
                self.connections.api, kube, etcd, for_change=self._for_change
            )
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
            self.connections.events.update(side.etcd, side.replies, self.routes)
        identity_error = identity.result()
        try:
            nodes = self._completed(readiness.result(), etcd) if kube.config else []
        except ApiDown as error:
            kube, nodes = kubernetes.unread(self.connections.api, str(error)), []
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
            inventory=self.connections.inventory,
            etcd_ca_pins=self._etcd_ca_pins() if is_external else frozenset(),
            events=side.etcd,
            events_error=side.error,
            has_kubeconfig=bool(self._api),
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
            kube = kubernetes.unread(self.connections.api, str(error))
        if self._api:
            self.connections.api.required = None  # the data are about to be replaced
        self.routes, seeds = self._finder.find(kube.config, kube.nodes, kube.ca_pins)
        known = (kube.config, kube.error, tuple(kube.nodes))
        return Cluster(
            Etcd(0, ()),
            datetime.now(UTC),
            *known,
            ca_pins=kube.ca_pins,
            inventory=self.connections.inventory,
        ), seeds

    def ask(self, routes: Sequence[Route], seeds: Iterable[str]) -> list[Probe]:
        """Only etcd, which may not answer at all."""
        replies = Round(routes, self._patience).run(seeds)
        probes = [reply.probe for reply in replies]
        etcd = assemble(probes) or Etcd(0, ())
        self._etcd.update(etcd, replies, self.routes)
        self.stored = self._read_store(etcd)
        return probes

    @property
    def lock_holder(self) -> str | None:
        """Unless it is this process."""
        lock = self.stored.lock
        return store.holder_of(lock.value) if lock and lock.lease != self._etcd.own_lease else None

    @property
    def _patience(self) -> float:
        return max(
            CHANGE_SECONDS if self._is_thorough else REPORT_SECONDS,
            self._access.request_timeout or 0,
        )

    def _read_kubernetes(self) -> Kubernetes:
        if not self._api:
            return Kubernetes(error=str(self.connections.no_api))
        return kubernetes.read(
            self.connections.api,
            self.connections.inventory,
            is_needed=not self._finder.needs_no_api,
        )

    def _ask_api_servers(self, known: list[Node]) -> list[Node]:
        if not known:
            return known
        return kubernetes.ask_api_servers(self.connections.api, known, every=self._is_thorough)

    def _completed(self, known: list[Node], etcd: Etcd) -> list[Node]:
        asked = kubernetes.ask_again(self.connections.api, known, etcd, self._patience)
        return kubernetes.with_namesakes(self.connections.api, etcd, asked)

    def _etcd_ca_pins(self) -> frozenset[str]:
        """Of the CAs by which members have been verified."""
        routes = (route for route, _ in self._etcd.routes.values())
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

    def _ask_from_one_pod(self, kube: Kubernetes, seeds: list[str]) -> Answers | None:
        seems_well = all(n.ready and n.pods[ETCD].ready for n in kube.nodes if ETCD in n.pods)
        if self._is_thorough or self.suspects or not seems_well:
            return None
        return (
            ask_from_one_pod(route, seeds)
            if isinstance(route := self.routes[0], PodRoute)
            else None
        )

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
            raise failures.no_answer(kube, replies, self.effort)
        return etcd, replies

    def _read_store(self, etcd: Etcd) -> store.Stored:
        # Under CORRUPT etcd 3.5 reads nothing, and the alarm refuses every change but its cure.
        if not etcd.is_available or etcd.raised(CORRUPT):
            return store.Stored()
        return store.read(self._etcd)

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
        ways = {route.way for route, _ in self._etcd.routes.values()}
        if self._is_foreign is None and kube.config and (ways != {"pod"} or self._access.endpoints):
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
                    for entry in self._etcd.any(lambda client: client.get(key))
                )
            except EtcdError as error:
                # Under CORRUPT no key can be read, which must not block the cure.
                return "" if etcd.raised(CORRUPT) else cause_of(error)
        return ""
