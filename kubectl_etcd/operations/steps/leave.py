"""Taking a node out, so that clients do not feel it."""

import contextlib
from functools import partial

from kubectl_etcd.core.addresses import API_PORT, host_of, is_loopback, split
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import Addon, HostFacts
from kubectl_etcd.core.intent import Departure
from kubectl_etcd.core.nodes import CALLERS_KUBECONFIG, KUBELET_CONF, Node
from kubectl_etcd.core.plan import Step
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import drain as kubectl
from kubectl_etcd.kube import leases, nodes
from kubectl_etcd.kubeadm import static_pods
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import balancer
from kubectl_etcd.operations.steps.membership import TryAgain
from kubectl_etcd.support.process import TimedOut

# Between slices of a drain, the plugin looks whether the node is still alive.
DRAIN_SLICE_SECONDS = 15
API_RETURN_SECONDS = 45


def _departure(run: Run, step: Step) -> Departure:
    old = run.intent.swaps[step.swap].old
    assert old is not None
    return old


def _node(run: Run, old: Departure) -> Node:
    node = run.cluster.node(old.node_uid)
    assert node is not None
    return node


def drain(run: Run, step: Step) -> None:
    old, accepted = _departure(run, step), run.conduct.accepted

    def drained() -> bool:
        node, member = run.cluster.node(old.node_uid), run.cluster.etcd.member(old.member_id)
        is_alive = bool(member and not member.is_dead)
        if not node or not (is_alive or node.is_up or run.survey.departing_host(old)):
            return True
        waiting = kubectl.drain(
            run.session.api,
            node.name,
            max(1, int(min(DRAIN_SLICE_SECONDS, run.conduct.timeout))),
            lose_data="drain-data" in accepted,
            ignore_budgets="disruption-budget" in accepted,
            # Without its member a kubelet may have no API, and would never report a pod gone.
            wait=is_alive and node.ready,
        )
        if waiting:
            run.reporter.note(waiting)
            run.look()
        return not waiting

    run.wait(f"the drain of {old.name}", drained)


def stop(run: Run, step: Step) -> None:
    old, api = _departure(run, step), run.session.api
    node, facts = run.cluster.node(old.node_uid), run.survey.departing_host(old)
    _leave_its_address(run, old, facts)
    if not facts:
        balancer.wait_for_one_that_stays(run, old)
        run.reporter.instruct(f"On {old.name}, as root:", static_pods.STOP_BY_HAND)
        run.wait(f"{old.name}'s API server to stop", lambda: _has_stopped(run, old), pause=1)
        return
    host = run.surveyor.host(old.address, facts)
    try:
        for addon in (addon for addon in facts.addons if addon.floating_address):
            _check_another_can_hold(run, old, addon)
            run.persist(partial(static_pods.stop_kube_vip, host, addon))
        balancer.wait_for_one_that_stays(run, old)
        _confirm_another_serves(run, old)
        if host.is_through_pod:
            _keep_its_kubelet_working(run, old, host, facts)
        run.persist(lambda: static_pods.stop_controllers(host))
        leases.release(api, facts.hostname)
        port = split(node.api_url)[1] if node else API_PORT
        run.persist(lambda: static_pods.stop_api_server(host, port))
        _wait_for_the_api(run, old)
    except BaseException:
        # Nothing has shown that the cluster can do without this API server.
        if not old.was_rival:
            with contextlib.suppress(Failure):
                static_pods.restart(host)
        raise


def _others_serving(run: Run, old: Departure) -> list[Node]:
    """Those that stay come first."""
    leaving = {departure.address for departure in run.intent.departures}
    seats = [s for s in run.cluster.seats if s.serves_api and s.address != old.address]
    return [seat.node for seat in sorted(seats, key=lambda s: s.address in leaving) if seat.node]


def _check_another_can_hold(run: Run, old: Departure, addon: Addon) -> None:
    seats = (s for s in run.cluster.seats if s.serves_api and s.address != old.address)
    hosts = [run.survey.seat_host(seat) for seat in seats]
    floating = {other.floating_address for host in hosts if host for other in host.addons}
    if all(hosts) and addon.floating_address not in floating:
        raise Failure(
            f"Only {old.name} runs kube-vip for {addon.floating_address}. "
            f"Put its {addon.file} among the manifests of a node that stays."
        )


def _confirm_another_serves(run: Run, old: Departure) -> None:
    """The wait for a balancer may have been long."""
    run.check_lock()
    others = (nodes.probed(run.session.api, node, 2) for node in _others_serving(run, old))
    if not old.was_rival and all(node.api_is_ready is False for node in others):
        raise TryAgain("no other API server is ready.")


def _keep_its_kubelet_working(run: Run, old: Departure, host: Host, facts: HostFacts) -> None:
    server = facts.kubeconfigs.get(KUBELET_CONF, "")
    if host_of(server) in facts.addresses or is_loopback(host_of(server)):
        static_pods.lend_kubelet_a_server(host, server, _others_serving(run, old)[0].api_url)
        run.follow(host, "the kubelet's restart")


def _wait_for_the_api(run: Run, old: Departure) -> None:
    api = run.session.api
    try:
        run.wait("the API", lambda: api.is_ready(2), seconds=API_RETURN_SECONDS)
    except TimedOut:
        raise Failure(
            f"Without {old.name}, nothing serves at {api.server}, so its API server is started "
            "again. Add a node that stays to the load balancer."
        ) from None


def _has_stopped(run: Run, old: Departure) -> bool:
    node = _node(run, old)
    is_stopped = nodes.probed(run.session.api, node, 2).api_is_ready is False
    return is_stopped and run.session.api.is_ready(2)


def _leave_its_address(run: Run, old: Departure, facts: HostFacts | None) -> None:
    """The plugin cannot finish through the API server that it stops."""
    node, api = run.cluster.node(old.node_uid), run.session.api
    own = {old.address, *(node.all_addresses if node else ())}
    own |= {"127.0.0.1", "::1"} if facts and facts.is_this_machine else set()
    mine = [ref for ref in run.cluster.references if ref.source == CALLERS_KUBECONFIG]
    if not any(own & set(reference.addresses) for reference in mine):
        return
    for other in _others_serving(run, old):
        if api.is_ready(3, other.api_url):
            api.server = other.api_url
            run.reporter.note(f"going on through {api.server}; point your kubeconfig there too")
            return
    raise Failure(f"Only {old.name}'s API server can be reached from here, so it was not stopped.")


def delete_node(run: Run, step: Step) -> None:
    nodes.delete(run.session.api, _node(run, _departure(run, step)))
