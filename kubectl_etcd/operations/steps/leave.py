"""Taking a node out, so that clients do not feel it."""

import contextlib
from collections.abc import Iterator

from kubectl_etcd.core.addresses import API_PORT, host_of, is_loopback, split
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import Addon, HostFacts
from kubectl_etcd.core.intent import Departure
from kubectl_etcd.core.nodes import CALLERS_KUBECONFIG, KUBELET_CONF, Node
from kubectl_etcd.core.plan import Step
from kubectl_etcd.hosts import safety_net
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
SAFETY_NET_SECONDS = 150


def _departure(run: Run, step: Step) -> Departure:
    old = run.intent.swaps[step.swap].old
    assert old is not None
    return old


def drain(run: Run, step: Step) -> None:
    old, accepted = _departure(run, step), run.conduct.accepted

    def drained() -> bool:
        node, is_alive = run.cluster.node(old.node_uid), run.cluster.is_alive(old)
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
    old = _departure(run, step)
    facts = run.survey.departing_host(old)
    _leave_its_address(run, old, facts)
    if not facts:
        balancer.wait_for_one_that_stays(run, old)
        run.reporter.instruct(f"On {old.name}, as root:", static_pods.STOP_BY_HAND)
        run.wait(f"{old.name}'s API server to stop", lambda: _has_stopped(run, old), pause=1)
        return
    host = run.surveyor.host(old.address, facts)
    if old.was_rival:  # nothing is lost with it, and it is never started again
        _stop_pods(run, old, host, facts)
        return
    vips = [addon for addon in facts.addons if addon.floating_address]
    if not vips:
        balancer.wait_for_one_that_stays(run, old)
    # Of a manifest and its copies, the kubelet runs the last by name.
    for addon in {addon.pod: addon for addon in vips}.values():
        _wait_until_another_can_hold(run, old, addon)
    _confirm_another_serves(run, old)
    with _taken_back_unless_it_works(run, host):
        if vips:
            run.persist(lambda: static_pods.stop_kube_vip(host, vips))
            balancer.wait_for_one_that_stays(run, old, API_RETURN_SECONDS)
        if host.is_through_pod:
            _keep_its_kubelet_working(run, old, host, facts)
        _stop_pods(run, old, host, facts)
        _wait_for_the_api(run, old)


@contextlib.contextmanager
def _taken_back_unless_it_works(run: Run, host: Host) -> Iterator[None]:
    """Until the end, nothing has shown that the cluster can do without this API server."""
    run.persist(lambda: static_pods.arm_restart(host, SAFETY_NET_SECONDS))
    try:
        with safety_net.held_off(host):
            yield
    except BaseException:
        try:
            static_pods.restart(host)
            run.reporter.note(f"started {host.name}'s pods again")
        except Failure:
            run.reporter.warn(
                f"{host.name} cannot be reached. If it is on, it starts its pods again by itself "
                f"within {SAFETY_NET_SECONDS} s."
            )
        raise
    if not run.persist(lambda: safety_net.disarm(host)):
        raise TryAgain(f"{host.name} heard nothing for too long, and has started its pods again.")


def _stop_pods(run: Run, old: Departure, host: Host, facts: HostFacts) -> None:
    node = run.cluster.node(old.node_uid)
    run.persist(lambda: static_pods.stop_controllers(host, facts))
    leases.release(run.session.api, facts.hostname)
    port = split(node.api_url)[1] if node else API_PORT
    run.persist(lambda: static_pods.stop_api_server(host, facts, port))


def _others_serving(run: Run, old: Departure) -> list[Node]:
    """Those that stay come first."""
    leaving = {departure.address for departure in run.intent.departures}
    seats = [s for s in run.cluster.seats if s.serves_api and s.address != old.address]
    return [seat.node for seat in sorted(seats, key=lambda s: s.address in leaving) if seat.node]


def _wait_until_another_can_hold(run: Run, old: Departure, addon: Addon) -> None:
    def another_runs_it() -> bool:
        return any(nodes.runs(run.session.api, node, addon) for node in _others_serving(run, old))

    try:
        run.wait("kube-vip", another_runs_it, pause=1, seconds=API_RETURN_SECONDS)
    except TimedOut:
        raise Failure(
            f"No other node has a ready kube-vip to take {addon.floating_address} from {old.name}. "
            f"Put its {addon.file} among the manifests of a node that stays."
        ) from None


def _confirm_another_serves(run: Run, old: Departure) -> None:
    """The wait for a balancer may have been long."""
    run.check_lock()
    others = (nodes.probed(run.session.api, node, 2) for node in _others_serving(run, old))
    if all(node.api_is_ready is False for node in others):
        raise TryAgain("no other API server is ready.")


def _keep_its_kubelet_working(run: Run, old: Departure, host: Host, facts: HostFacts) -> None:
    server = facts.kubeconfigs.get(KUBELET_CONF, "")
    if host_of(server) in facts.addresses or is_loopback(host_of(server)):
        static_pods.lend_kubelet_a_server(host, server, _others_serving(run, old)[0].api_url)
        run.follow(host, "the kubelet's restart")


def _wait_for_the_api(run: Run, old: Departure) -> None:
    api = run.session.api
    # The caller's kubeconfig may name some other way in than the one that the nodes use.
    has_endpoint = run.survey.endpoint_answers and not balancer.is_pinned_to(run, old)

    def serves() -> bool:
        return api.is_ready(2) and (not has_endpoint or bool(run.answerers(times=1)))

    try:
        run.wait("the API", serves, seconds=API_RETURN_SECONDS)
    except TimedOut:
        where = run.config.endpoint if api.is_ready(2) else api.server
        raise Failure(
            f"Without {old.name}, nothing serves at {where}. Add a node that stays to the load "
            "balancer."
        ) from None


def _has_stopped(run: Run, old: Departure) -> bool:
    if not (node := run.cluster.node(old.node_uid)):
        raise Failure(f"{old.name} has no Node, so nothing shows whether its API server stops.")
    is_stopped = nodes.probed(run.session.api, node, 2).api_is_ready is False
    return is_stopped and run.session.api.is_ready(2)


def _leave_its_address(run: Run, old: Departure, facts: HostFacts | None) -> None:
    """The plugin cannot finish through the API server that it stops."""
    api = run.session.api
    own = run.cluster.addresses_of(old, is_this_machine=bool(facts and facts.is_this_machine))
    if all(ref.source != CALLERS_KUBECONFIG for ref in run.cluster.references_to(own)):
        return
    for other in _others_serving(run, old):
        if api.is_ready(3, other.api_url):
            api.server = other.api_url
            run.reporter.note(f"going on through {api.server}; point your kubeconfig there too")
            return
    raise Failure(f"Only {old.name}'s API server can be reached from here, so it was not stopped.")


def delete_node(run: Run, step: Step) -> None:
    if node := run.cluster.node(_departure(run, step).node_uid):
        run.surveyor.delete_node(node)
