"""Tells a silent member that is slow from one that is dead."""

import time
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial

from kubectl_etcd.connect.routes import Route, SshRoute
from kubectl_etcd.core.model.addresses import host_of, split
from kubectl_etcd.etcd.address import Address
from kubectl_etcd.support.threads import spawn

# Longer than the time between two of etcd's heartbeats: 100 ms, or 250 ms under Kubespray.
LISTEN_SECONDS = 0.3
# For a route that is slow itself.
ALLOWANCE = 3.0


@dataclass(frozen=True)
class Signs:
    accepts: bool = False
    heard: frozenset[int] = frozenset()


def signs_of_life(
    url: str, routes: Sequence[Route], peers: Sequence[tuple[Route, str]], seconds: float
) -> Signs:
    """`peers` are the members that have answered, each with the route by which it did."""
    # A survivor's word is the best, since a proxy beside the workstation may accept anything.
    tunnels = [r for r, _ in peers if isinstance(r, SshRoute) and r.vantage != host_of(url)]
    own = [route for route in routes if route.way == "pod" and route.vantage == host_of(url)]
    knocks = [spawn(partial(route.accepts, url, seconds)) for route in tunnels[:2] or own]
    if not tunnels:
        knocks.append(spawn(partial(accepts_from_here, url, seconds)))
    listeners = [spawn(partial(_heard_by, route, peer, seconds)) for route, peer in peers]
    deadline = time.monotonic() + seconds + ALLOWANCE
    accepts = any(knock.result() for knock in wait(knocks, seconds + ALLOWANCE).done)
    heard = wait(listeners, max(0, deadline - time.monotonic())).done
    return Signs(accepts, frozenset(member for future in heard for member in future.result()))


def accepts_from_here(url: str, seconds: float, unused_port: int = 1) -> bool:
    """A VPN or a transparent proxy accepts on every port, even for a machine that is off."""
    ports = (split(url)[1], unused_port)
    own, unused = (Address(host_of(url), port) for port in ports)
    return own.accepts(seconds) and not unused.accepts(min(seconds, LISTEN_SECONDS))


def _heard_by(route: Route, url: str, seconds: float) -> set[int]:
    if not (before := route.received_bytes(url, seconds + 1)):
        return set()
    time.sleep(max(LISTEN_SECONDS, seconds / 2))
    after = route.received_bytes(url, seconds + 1)
    return {member for member, count in after.items() if count > before.get(member, 0)}
