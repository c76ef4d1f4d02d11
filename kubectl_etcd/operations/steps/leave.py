"""Taking a node out, so that clients do not feel it."""

import contextlib

from kubectl_etcd.core.addresses import API_PORT, split
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Departure
from kubectl_etcd.core.nodes import CALLERS_KUBECONFIG, STATE_DIR, Node
from kubectl_etcd.core.plan import Step
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import drain as kubectl
from kubectl_etcd.kube import leases, nodes
from kubectl_etcd.kubeadm import reset, static_pods
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import snapshot
from kubectl_etcd.operations.steps.membership import current_members
from kubectl_etcd.support.process import TimedOut, last_lines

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
        run.reporter.instruct(f"On {old.name}, as root:", static_pods.STOP_BY_HAND)
        run.wait(f"{old.name}'s API server to stop", lambda: _has_stopped(run, old), pause=1)
        return
    host = run.surveyor.host(old.address, facts)
    try:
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
    others = (s.node for s in run.cluster.seats if s.serves_api and s.address != old.address)
    for other in filter(None, others):
        if api.is_ready(3, other.api_url):
            api.server = other.api_url
            run.reporter.note(f"going on through {api.server}; point your kubeconfig there too")
            return
    raise Failure(f"Only {old.name}'s API server can be reached from here, so it was not stopped.")


def erase(run: Run, step: Step) -> None:
    old = _departure(run, step)
    facts = run.survey.departing_host(old)
    if not facts:
        _confirm_no_member_at(run, (old.address,))
        run.reporter.instruct(
            f"On {old.name}, as root:", reset.by_hand(run.config.pki_dir, old.data_dir)
        )
        run.wait(f"{old.name}'s kubelet to stop", lambda: _is_silent(run, old), pause=2)
        run.reporter.warn(
            f"{old.name}'s kubelet is silent; whether the host is erased is not known."
        )
        return
    host = run.surveyor.host(old.address, facts)
    snapshot.pass_on(run, host, old.address, facts)
    wipe(run, host, facts, old.data_dir, keep_addons=run.intent.swaps[step.swap].in_place)


def _is_silent(run: Run, old: Departure) -> bool:
    return not any(node.ready for node in nodes.named(run.session.api, [old.name]))


def wipe(run: Run, host: Host, facts: HostFacts, data_dir: str, *, keep_addons: bool) -> None:
    """The only place where a host is erased."""
    if facts.runs_job:
        run.reporter.note(f"waiting for an earlier join or reset on {facts.hostname}")
        run.follow(host, "an earlier join or reset")
    _confirm_no_member_at(run, facts.addresses)
    rivals = {old.address for old in run.intent.departures if old.was_rival}
    is_rival = any(at in rivals or run.cluster.etcd.has_rival_at(at) for at in facts.addresses)
    aside = f"etcd-{run.cluster.now:%Y%m%dT%H%M%SZ}" if is_rival else ""
    run.check_lock()
    reset.start(
        host, run.config.pki_dir, data_dir, facts.cri_socket, keep_addons=keep_addons, aside=aside
    )
    state = run.follow(host, "the reset")
    if state.code != 0:
        raise Failure(f"The reset of {facts.hostname} failed:\n{last_lines(state.log, 3)}")
    if aside:
        run.reporter.note(f"any etcd data that it had is kept in {STATE_DIR}/{aside}")


def _confirm_no_member_at(run: Run, addresses: tuple[str, ...]) -> None:
    for member in current_members(run):
        # A learner that never started has no data there.
        if set(member.all_addresses) & set(addresses) and (member.name or not member.is_learner):
            raise Failure(
                f"Member {member.hex_id} is at {member.all_addresses[0]}, so nothing is erased."
            )


def delete_node(run: Run, step: Step) -> None:
    nodes.delete(run.session.api, _node(run, _departure(run, step)))
