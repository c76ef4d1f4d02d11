"""Seeing that the endpoint leads to an API server that stays."""

import contextlib
from collections.abc import Callable

from kubectl_etcd.core.addresses import canonical, host_of
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.intent import Departure, Role
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.nodes import ENDPOINT
from kubectl_etcd.core.words import listed
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.operations.run import Run
from kubectl_etcd.support.process import TimedOut
from kubectl_etcd.support.threads import each

# A balancer needs a few health checks to notice a new server.
NOTICE_SECONDS = 20


def _is_seen(run: Run, seats: list[Seat]) -> bool:
    wanted = {host_of(seat.node.api_url) for seat in seats if seat.node}
    return bool(wanted & run.answerers(times=len(run.cluster.seats) + 2))


def is_pinned_to(run: Run, old: Departure) -> bool:
    return any(
        r.source == ENDPOINT for r in run.cluster.references_to(run.cluster.addresses_of(old))
    )


def _is_judged(run: Run, old: Departure) -> bool:
    is_waived = "load-balancer" in run.conduct.accepted or is_pinned_to(run, old)
    return bool(run.config.endpoint) and not is_waived and not old.was_rival


def wait_for_one_that_stays(run: Run, old: Departure, seconds: float = 0) -> None:
    if not _is_judged(run, old):
        return
    wait_until_it_lets_go(run, old, seconds)
    others = [seat for seat in run.cluster.seats if seat.serves_api and seat.address != old.address]
    leaving = {departure.address for departure in run.intent.departures}
    floats = run.survey.endpoint_floats
    # A floating address is moved again when its next holder leaves.
    staying = [seat for seat in others if floats or seat.address not in leaving] or others
    places = listed(seat.node.api_url.removeprefix("https://") for seat in staying if seat.node)
    lack = f"no API server that stays answers through {run.config.endpoint}"
    request = "" if floats else f"Add {places} to the load balancer"
    _wait(run, old, lambda: _is_seen(run, staying), lack, request, seconds)


def wait_until_it_lets_go(run: Run, old: Departure, seconds: float = 0) -> None:
    """A proxy on the host may lead to every API server, and still go with that host."""
    endpoint, facts = run.cluster.reference(ENDPOINT), run.survey.departing_host(old)
    held = set(endpoint.addresses) & set(facts.addresses) if endpoint and facts else set()
    if held and facts and _is_judged(run, old):
        host = run.surveyor.host(old.address, facts)

        def has_let_go() -> bool:
            said = run.persist(lambda: host.run(Script("host/addresses")))
            now = said.decode(errors="replace").split()
            return held.isdisjoint(map(canonical, now))

        lack = f"{old.name} holds the endpoint's address, {listed(sorted(held))}"
        _wait(run, old, has_let_go, lack, "Move it to a node that stays", seconds)


def _wait(
    run: Run, old: Departure, is_over: Callable[[], bool], lack: str, request: str, seconds: float
) -> None:
    seconds = seconds or run.conduct.timeout
    notice = min(NOTICE_SECONDS, seconds / 2)
    with contextlib.suppress(TimedOut):
        run.wait("the endpoint", is_over, seconds=notice)
        return
    if request:
        run.reporter.warn(f"{lack}. {request}; waiting for that.")
    try:
        run.wait("the endpoint", is_over, pause=1, seconds=seconds - notice)
    except TimedOut:
        raise Failure(
            f"{old.name} goes no further, since {lack}. If the endpoint turns to a standby only "
            "when it must, add --accept load-balancer."
        ) from None


def sees(run: Run, address: str) -> bool:
    """Gives the balancer a little time to find an API server that has just started."""
    seats = [seat for seat in run.cluster.seats if address in seat.all_addresses]
    endpoint = run.cluster.reference(ENDPOINT)
    if not endpoint or run.survey.endpoint_floats:
        return True
    with contextlib.suppress(TimedOut):
        return run.wait("the balancer", lambda: _is_seen(run, seats), seconds=NOTICE_SECONDS)
    return False


def warn_of_unseen(run: Run) -> None:
    arrivals = [new for new in run.intent.arrivals if Role.CONTROL_PLANE in new.roles]
    seen = each(lambda new: sees(run, new.address), arrivals)
    if unseen := [new for new, is_seen in zip(arrivals, seen, strict=True) if not is_seen]:
        names = listed(f"{new.name} ({new.address})" for new in unseen)
        run.reporter.warn(
            f"{names} did not answer through {run.config.endpoint}. See that the load balancer "
            "lists every control-plane node."
        )
