"""Handing etcd's leadership to another voter."""

import contextlib

from kubectl_etcd.core.errors import Unconfirmed
from kubectl_etcd.core.plan import Step
from kubectl_etcd.core.words import counted
from kubectl_etcd.etcd.client import EtcdClient, EtcdError
from kubectl_etcd.kubeadm.pause import paused
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps.membership import TryAgain, confirm_as_judged
from kubectl_etcd.support.threads import spawn


def move_leader(run: Run, step: Step) -> None:
    run = run.on_etcd_of(step)
    heir, leader, survivors = step.member, run.cluster.etcd.leader, run.survivors
    assert heir is not None
    if leader is None or leader not in survivors.routes:
        raise TryAgain("etcd's leader does not answer.")
    confirm_as_judged(run)
    run.check_lock()
    try:
        if client := client_without_api(run, leader, 5):
            with contextlib.closing(client):
                _move_in_a_pause(run, client, heir.id)
        else:
            survivors.through(leader, lambda client: client.move_leader(heir.id))
        return
    except EtcdError as error:
        cause = error
    try:
        now = survivors.any(lambda client: client.status()).leader
    except EtcdError:
        message = f"etcd was asked to move its leader, and has not answered since ({cause})."
        raise Unconfirmed(message) from None
    if now != heir.id:
        raise TryAgain(f"etcd did not move its leader ({cause}).")


def client_without_api(run: Run, member_id: int, seconds: float) -> EtcdClient | None:
    """A connected client that goes on working while API servers are paused or stopped."""
    used, url = run.survivors.routes[member_id]
    reached = {at for at, h in run.surveyor.seat_hosts(run.survey).items() if not h.is_through_pod}
    others = (route for route in run.session.routes if route.vantage in reached)
    for route in (route for route in (used, *others) if route.way != "pod"):
        with contextlib.suppress(EtcdError, TimeoutError):
            client = route.client(url, seconds)
            if spawn(client.status).result(5).member_id == member_id:
                return client
    return None


def _move_in_a_pause(run: Run, client: EtcdClient, heir: int) -> None:
    reached = run.surveyor.seat_hosts(run.survey)
    hosts = [reached[s.address] for s in run.cluster.seats if s.serves_api and s.address in reached]
    with paused(hosts) as count:
        client.move_leader(heir)
    if count:
        run.reporter.note(
            f"{counted(count, 'API server')} paused for that instant, to spare writes"
        )
