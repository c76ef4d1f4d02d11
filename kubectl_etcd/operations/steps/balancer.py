"""Seeing that the endpoint leads to an API server that stays."""

import contextlib
import time

from kubectl_etcd.core.addresses import host_of
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.intent import Arrival, Departure
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.nodes import ENDPOINT
from kubectl_etcd.core.words import listed
from kubectl_etcd.operations.run import Run
from kubectl_etcd.support.process import TimedOut
from kubectl_etcd.support.threads import each

# A balancer needs a few health checks to notice a new server.
NOTICE_SECONDS = 20


def is_floating(run: Run) -> bool:
    """Whether the endpoint's address is held by one control-plane host at a time."""
    endpoint = run.cluster.reference(ENDPOINT)
    hosts = filter(None, map(run.survey.seat_host, run.cluster.seats))
    held = {a for h in hosts for a in (*h.addresses, *(x.floating_address for x in h.addons))}
    return bool(endpoint and held & set(endpoint.addresses))


def _is_seen(run: Run, seats: list[Seat]) -> bool:
    wanted = {host_of(seat.node.api_url) for seat in seats if seat.node}
    return bool(wanted & run.answerers(times=len(run.cluster.seats) + 2))


def wait_for_one_that_stays(run: Run, old: Departure) -> None:
    endpoint, node = run.cluster.reference(ENDPOINT), run.cluster.node(old.node_uid)
    is_pinned = endpoint and node and set(endpoint.addresses) & set(node.all_addresses)
    if not endpoint or is_pinned or old.was_rival or "load-balancer" in run.conduct.accepted:
        return
    others = [seat for seat in run.cluster.seats if seat.serves_api and seat.address != old.address]
    leaving = {departure.address for departure in run.intent.departures}
    floats = is_floating(run)
    # A floating address is moved again when its next holder leaves.
    staying = [seat for seat in others if floats or seat.address not in leaving] or others
    began, is_told = time.monotonic(), False

    def is_seen() -> bool:
        nonlocal is_told
        if not is_told and time.monotonic() > began + min(NOTICE_SECONDS, run.conduct.timeout / 2):
            is_told = True
            run.reporter.warn(_request(endpoint.server, old, staying, floats=floats))
        return _is_seen(run, staying)

    try:
        run.wait("the endpoint", is_seen)
    except TimedOut:
        raise Failure(
            f"No API server that stays answered through {endpoint.server}, so {old.name}'s was "
            "left running. If the balancer turns to a standby only when it must, add "
            "--accept load-balancer."
        ) from None


def _request(endpoint: str, old: Departure, staying: list[Seat], *, floats: bool) -> str:
    if floats:
        return f"{endpoint} still leads to {old.name}. Move it to another node; waiting for that."
    places = listed(seat.node.api_url.removeprefix("https://") for seat in staying if seat.node)
    return (
        f"no API server that stays answers through {endpoint}. Add {places} to the load "
        "balancer; waiting for that."
    )


def sees(run: Run, new: Arrival) -> bool:
    """Gives the balancer a little time to find a new node."""
    seats = [seat for seat in run.cluster.seats if seat.address == new.address]
    endpoint = run.cluster.reference(ENDPOINT)
    if not endpoint or is_floating(run):
        return True
    with contextlib.suppress(TimedOut):
        return run.wait("the balancer", lambda: _is_seen(run, seats), seconds=NOTICE_SECONDS)
    return False


def warn_of_unseen(run: Run) -> None:
    arrivals = run.intent.arrivals
    seen = each(lambda new: sees(run, new), arrivals)
    if unseen := [new for new, is_seen in zip(arrivals, seen, strict=True) if not is_seen]:
        names = listed(f"{new.name} ({new.address})" for new in unseen)
        run.reporter.warn(
            f"{names} did not answer through {run.config.endpoint}. See that the load balancer "
            "lists every control-plane node."
        )
