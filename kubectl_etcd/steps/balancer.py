"""Seeing that the endpoint leads to an API server that stays."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import canonical, host_of
from kubectl_etcd.core.model.intent import Departure, Intent, Role
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.nodes import ENDPOINT
from kubectl_etcd.core.words import listed
from kubectl_etcd.engine.control import Control
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.support.process import TimedOut
from kubectl_etcd.support.threads import each

# A balancer needs a few health checks to notice a new server.
NOTICE_SECONDS = 20


@dataclass(frozen=True)
class Balancer:
    control: Control
    observer: Observer
    intent: Intent
    # The operator has accepted `load-balancer`.
    is_waived: bool

    def _is_seen(self, cp_nodes: list[ControlPlaneNode]) -> bool:
        wanted = {host_of(cp_node.node.api_url) for cp_node in cp_nodes if cp_node.node}
        return bool(wanted & self.observer.answerers(times=len(self.observer.cluster.cp_nodes) + 2))

    def is_pinned_to(self, old: Departure) -> bool:
        return any(
            r.source == ENDPOINT
            for r in self.observer.cluster.references_to(self.observer.cluster.addresses_of(old))
        )

    def _is_judged(self, old: Departure) -> bool:
        is_waived = self.is_waived or self.is_pinned_to(old)
        return bool(self.observer.config.endpoint) and not is_waived and not old.was_rival

    def wait_for_one_that_stays(self, old: Departure, seconds: float = 0) -> None:
        if not self._is_judged(old):
            return
        self.wait_until_it_lets_go(old, seconds)
        others = [
            cp_node
            for cp_node in self.observer.cluster.cp_nodes
            if cp_node.serves_api and cp_node.address != old.address
        ]
        leaving = {departure.address for departure in self.intent.departures}
        floats = self.observer.seen.endpoint_floats
        # A floating address is moved again when its next holder leaves.
        staying = [
            cp_node for cp_node in others if floats or cp_node.address not in leaving
        ] or others
        places = listed(
            cp_node.node.api_url.removeprefix("https://") for cp_node in staying if cp_node.node
        )
        lack = f"no API server that stays answers through {self.observer.config.endpoint}"
        request = "" if floats else f"Add {places} to the load balancer"
        self._wait(old, lambda: self._is_seen(staying), lack, request, seconds)

    def wait_until_it_lets_go(self, old: Departure, seconds: float = 0) -> None:
        """A proxy on the host may lead to every API server, and still go with that host."""
        endpoint, facts = (
            self.observer.cluster.reference(ENDPOINT),
            self.observer.seen.departing_host(old),
        )
        held = set(endpoint.addresses) & set(facts.addresses) if endpoint and facts else set()
        if held and facts and self._is_judged(old):
            host = self.observer.host(old.address, facts)

            def has_let_go() -> bool:
                now = (
                    self.control.persist(lambda: host.run(Script("host/addresses")))
                    .decode(errors="replace")
                    .split()
                )
                return held.isdisjoint(map(canonical, now))

            lack = f"{old.name} holds the endpoint's address, {listed(sorted(held))}"
            self._wait(old, has_let_go, lack, "Move it to a node that stays", seconds)

    def _wait(
        self, old: Departure, is_over: Callable[[], bool], lack: str, request: str, seconds: float
    ) -> None:
        seconds = seconds or self.control.timeout
        notice = min(NOTICE_SECONDS, seconds / 2)
        with contextlib.suppress(TimedOut):
            self.control.wait("the endpoint", is_over, seconds=notice)
            return
        if request:
            self.control.warn(f"{lack}. {request}; waiting for that.")
        try:
            self.control.wait("the endpoint", is_over, pause=1, seconds=seconds - notice)
        except TimedOut:
            raise Failure(
                f"{old.name} goes no further, since {lack}. If the endpoint turns to a standby "
                "only when it must, add --accept load-balancer."
            ) from None

    def sees(self, address: str) -> bool:
        """Gives the balancer a little time to find an API server that has just started."""
        cp_nodes = [
            cp_node
            for cp_node in self.observer.cluster.cp_nodes
            if address in cp_node.all_addresses
        ]
        endpoint = self.observer.cluster.reference(ENDPOINT)
        if not endpoint or self.observer.seen.endpoint_floats:
            return True
        with contextlib.suppress(TimedOut):
            return self.control.wait(
                "the balancer", lambda: self._is_seen(cp_nodes), seconds=NOTICE_SECONDS
            )
        return False

    def warn_of_unseen(self) -> None:
        arrivals = [new for new in self.intent.arrivals if Role.CONTROL_PLANE in new.roles]
        seen = each(lambda new: self.sees(new.address), arrivals)
        if unseen := [new for new, is_seen in zip(arrivals, seen, strict=True) if not is_seen]:
            names = listed(f"{new.name} ({new.address})" for new in unseen)
            self.control.warn(
                f"{names} did not answer through {self.observer.config.endpoint}. See that the "
                "load balancer lists every control-plane node."
            )
