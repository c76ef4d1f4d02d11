"""Stopping a node's controllers and API server, so that clients do not feel it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import API_PORT, host_of, is_loopback, split
from kubectl_etcd.core.model.hosts import Addon, HostFacts
from kubectl_etcd.core.model.intent import Departure, Intent
from kubectl_etcd.core.model.nodes import CALLERS_KUBECONFIG, KUBELET_CONF, Node
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import leases, nodes
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node import static_pods
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.balancer import Balancer
from kubectl_etcd.support.process import TimedOut

API_RETURN_SECONDS = 45
SAFETY_NET_SECONDS = 150


@dataclass(frozen=True)
class Stopper:
    control: Control
    observer: Observer
    intent: Intent
    api: Api
    balancer: Balancer

    def stop(self, old: Departure) -> None:
        facts = self.observer.seen.departing_host(old)
        self._leave_its_address(old, facts)
        if not facts:
            self.balancer.wait_for_one_that_stays(old)
            self.control.reporter.instruct(f"On {old.name}, as root:", static_pods.STOP_BY_HAND)
            self.control.wait(
                f"{old.name}'s API server to stop", lambda: self._has_stopped(old), pause=1
            )
            return
        host = self.observer.host(old.address, facts)
        if old.was_rival:  # nothing is lost with it, and it is never started again
            self._stop_pods(old, host, facts)
            return
        vips = [addon for addon in facts.addons if addon.floating_address]
        if not vips:
            self.balancer.wait_for_one_that_stays(old)
        # Of a manifest and its copies, the kubelet runs the last by name.
        for addon in {addon.pod: addon for addon in vips}.values():
            self._wait_until_another_can_hold(old, addon)
        self._confirm_another_serves(old)
        with self._taken_back_unless_it_works(host):
            if vips:
                self.control.persist(lambda: static_pods.stop_kube_vip(host, vips))
                self.balancer.wait_for_one_that_stays(old, API_RETURN_SECONDS)
            if host.is_through_pod:
                self._keep_its_kubelet_working(old, host, facts)
            self._stop_pods(old, host, facts)
            self._wait_for_the_api(old)

    @contextlib.contextmanager
    def _taken_back_unless_it_works(self, host: Host) -> Iterator[None]:
        """Until the end, nothing has shown that the cluster can do without this API server."""
        self.control.persist(lambda: static_pods.arm_restart(host, SAFETY_NET_SECONDS))
        try:
            with safety_net.held_off(host):
                yield
        except BaseException:
            try:
                static_pods.restart(host)
                self.control.note(f"started {host.name}'s pods again")
            except Failure:
                self.control.warn(
                    f"{host.name} cannot be reached. If it is on, it starts its pods again by "
                    f"itself within {SAFETY_NET_SECONDS} s."
                )
            raise
        if not self.control.persist(lambda: safety_net.disarm(host)):
            raise TryAgain(
                f"{host.name} heard nothing for too long, and has started its pods again."
            )

    def _stop_pods(self, old: Departure, host: Host, facts: HostFacts) -> None:
        node = self.observer.cluster.node(old.node_uid)
        self.control.persist(lambda: static_pods.stop_controllers(host, facts))
        leases.release(self.api, facts.hostname)
        port = split(node.api_url)[1] if node else API_PORT
        self.control.persist(lambda: static_pods.stop_api_server(host, facts, port))

    def _others_serving(self, old: Departure) -> list[Node]:
        """Those that stay come first."""
        leaving = {departure.address for departure in self.intent.departures}
        cp_nodes = [
            s for s in self.observer.cluster.cp_nodes if s.serves_api and s.address != old.address
        ]
        return [
            cp_node.node
            for cp_node in sorted(cp_nodes, key=lambda s: s.address in leaving)
            if cp_node.node
        ]

    def _wait_until_another_can_hold(self, old: Departure, addon: Addon) -> None:
        def another_runs_it() -> bool:
            return any(nodes.runs(self.api, node, addon) for node in self._others_serving(old))

        try:
            self.control.wait("kube-vip", another_runs_it, pause=1, seconds=API_RETURN_SECONDS)
        except TimedOut:
            raise Failure(
                f"No other node has a ready kube-vip to take {addon.floating_address} from "
                f"{old.name}. Put its {addon.file} among the manifests of a node that stays."
            ) from None

    def _confirm_another_serves(self, old: Departure) -> None:
        """The wait for a balancer may have been long."""
        self.control.lock.check()
        others = (nodes.probed(self.api, node, 2) for node in self._others_serving(old))
        if all(node.api_is_ready is False for node in others):
            raise TryAgain("no other API server is ready.")

    def _keep_its_kubelet_working(self, old: Departure, host: Host, facts: HostFacts) -> None:
        server = facts.kubeconfigs.get(KUBELET_CONF, "")
        if host_of(server) in facts.addresses or is_loopback(host_of(server)):
            static_pods.lend_kubelet_a_server(host, server, self._others_serving(old)[0].api_url)
            self.control.follow(host, "the kubelet's restart")

    def _wait_for_the_api(self, old: Departure) -> None:
        api = self.api
        # The caller's kubeconfig may name some other address than the one that the nodes use.
        has_endpoint = self.observer.seen.endpoint_answers and not self.balancer.is_pinned_to(old)

        def serves() -> bool:
            return api.is_ready(2) and (not has_endpoint or bool(self.observer.answerers(times=1)))

        try:
            self.control.wait("the API", serves, seconds=API_RETURN_SECONDS)
        except TimedOut:
            where = self.observer.config.endpoint if api.is_ready(2) else api.server
            raise Failure(
                f"Without {old.name}, nothing serves at {where}. Add a node that stays to the load "
                "balancer."
            ) from None

    def _has_stopped(self, old: Departure) -> bool:
        if not (node := self.observer.cluster.node(old.node_uid)):
            raise Failure(f"{old.name} has no Node, so nothing shows whether its API server stops.")
        is_stopped = nodes.probed(self.api, node, 2).api_is_ready is False
        return is_stopped and self.api.is_ready(2)

    def _leave_its_address(self, old: Departure, facts: HostFacts | None) -> None:
        """The plugin cannot finish through the API server that it stops."""
        api = self.api
        own = self.observer.cluster.addresses_of(
            old, is_this_machine=bool(facts and facts.is_this_machine)
        )
        if all(
            ref.source != CALLERS_KUBECONFIG for ref in self.observer.cluster.references_to(own)
        ):
            return
        for other in self._others_serving(old):
            if api.is_ready(3, other.api_url):
                api.server = other.api_url
                self.control.note(f"going on through {api.server}; point your kubeconfig there too")
                return
        raise Failure(
            f"Only {old.name}'s API server can be reached from here, so it was not stopped."
        )
