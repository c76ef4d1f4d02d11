"""Compacting, and defragmenting one member."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

from kubectl_etcd.commands.defrag.plan import Defragment
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import split
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.words import size
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.kube import leases, nodes
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node import page_cache, static_pods
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.members import Members
from kubectl_etcd.steps.stop import SAFETY_NET_SECONDS
from kubectl_etcd.support.threads import each

RESTART_SECONDS = 180
# A route through pods may falter while an API server stops.
CONFIRM_SECONDS = 10
# Pages that a compaction frees count as free only some commits later, and each call makes one.
COMPACT_CALLS = 3


def compact(control: Control, observer: Observer, members: Members) -> None:
    etcd = members.connection
    voters = [member for member in members.cluster.etcd.voters if member.is_healthy_voter]
    each(lambda member: _preload(member, observer, members), voters)
    revision = etcd.any(lambda client: client.status()).revision
    for member in voters:
        for _ in range(COMPACT_CALLS):
            control.lock.check()
            etcd.through(member.id, lambda client: client.compact(revision), control.timeout)
    control.note(f"compacted at revision {revision}")


def defragment(
    member: Member, control: Control, observer: Observer, members: Members, api: Api | None
) -> None:
    _preload(member, observer, members)
    step = control.judge_again()
    assert isinstance(step, Defragment)
    with contextlib.ExitStack() as meanwhile:
        if step.stops_api_server and api:
            meanwhile.enter_context(_without_api_server(step.member, control, observer, api))
        _confirm_the_others(step, members)
        _defragment(step, control, observer, members)


def _preload(member: Member, observer: Observer, members: Members) -> None:
    observation = replace(observer.seen, cluster=members.cluster)
    cp_node = observation.cluster.cp_node_of(member)
    own = observation.installation_on(cp_node, is_events=members.is_events) or cp_node.node
    if (facts := observation.proved_host(cp_node)) and own and own.data_dir:
        with contextlib.suppress(Failure):  # it only shortens the stall
            page_cache.preload(observer.host(cp_node.address, facts), own.data_dir)


def _confirm_the_others(step: Defragment, members: Members) -> None:
    """Stopping the API server may have taken minutes."""
    deadline = time.monotonic() + CONFIRM_SECONDS
    while True:
        try:
            members.confirm_as_judged(but=step.member)
        except TryAgain as cause:
            if time.monotonic() > deadline:
                raise Failure(f"{cause} So {step.name} was not defragmented.") from None
            time.sleep(0.5)
        else:
            return


def _defragment(step: Defragment, control: Control, observer: Observer, members: Members) -> None:
    etcd, member, name = members.connection, step.member, step.name
    hosts = observer.proved_hosts(replace(observer.seen, cluster=members.cluster))
    # A kubelet whose own API server has stopped may allow no exec.
    client = etcd.without_api(member.id, hosts, control.timeout)
    route, url = etcd.routes[member.id]
    control.lock.check()
    began = time.monotonic()
    try:
        with contextlib.closing(client or route.client(url, control.timeout)) as connected:
            connected.defragment()
            seconds, after = time.monotonic() - began, connected.status().db_size
            connected.members()  # returns when it has caught up
    except EtcdError as error:
        raise Failure(
            f"Defragmenting {name} failed: {error}. If it timed out, {name} goes on with it, and "
            "answers again when it is done."
        ) from None
    control.note(f"{size(member.db_size or 0)} to {size(after)}, in {seconds:.1f} s")


@contextlib.contextmanager
def _without_api_server(
    member: Member, control: Control, observer: Observer, api: Api
) -> Iterator[None]:
    cp_node = observer.cluster.cp_node_of(member)
    facts, node = observer.seen.proved_host(cp_node), cp_node.node
    if not facts or not node:
        raise TryAgain(f"{cp_node.name}'s host cannot be reached.")
    host = observer.host(cp_node.address, facts)
    static_pods.arm_restart(host, SAFETY_NET_SECONDS)
    try:
        with safety_net.held_off(host):
            static_pods.stop_controllers(host, facts)
            leases.release(api, facts.hostname)
            static_pods.stop_api_server(host, facts, split(node.api_url)[1])
            yield
    finally:
        control.persist(lambda: static_pods.restart(host))
    control.note(f"starting {cp_node.name}'s API server again")
    what = f"{cp_node.name}'s API server"
    control.wait(
        what, lambda: nodes.probed(api, node, 2).api_is_ready is not False, 1, RESTART_SECONDS
    )
