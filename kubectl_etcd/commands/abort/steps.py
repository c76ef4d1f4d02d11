"""Taking back what an unfinished operation has begun."""

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFailure
from kubectl_etcd.core.model.intent import Departure, Role
from kubectl_etcd.core.model.nodes import RESTART_BY_HAND
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.kube import nodes
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node import static_pods
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps import hook
from kubectl_etcd.steps.external import members
from kubectl_etcd.steps.external import nodes as external_nodes
from kubectl_etcd.steps.join import by_plugin, undo
from kubectl_etcd.steps.join.newcomer import Newcomer
from kubectl_etcd.steps.join.step import finish
from kubectl_etcd.support.process import TimedOut

RESTART_SECONDS = 90


def settle_join(new: Newcomer) -> None:
    if new.intent.is_external:
        _settle_external_join(new)
        return
    if undo.undo(new):
        return
    # A voter without its kubelet's certificate or its label would be half a node.
    new.observer.look()
    member = new.intent.newcomer(new.arrival, new.observer.cluster.etcd)
    if member and member.is_healthy_voter:
        try:
            by_plugin.follow_earlier_job(new)
            finish(new)
            return
        except (TimedOut, TryAgain) as error:
            new.control.warn(f"{new.label} is not fully joined: {error}")
    new.revoke_credentials()
    new.control.warn(f"{new.label} stays a voter. `kubectl etcd remove` retires it.")


def _settle_external_join(new: Newcomer) -> None:
    roles = new.arrival.roles
    if Role.CONTROL_PLANE in roles and not external_nodes.has_joined(new):
        external_nodes.undo(new)
    sides = (True, False) if new.observer.cluster.events else (False,)
    for is_events in sides if Role.ETCD in roles else ():
        if not members.undo(new, is_events=is_events) and not is_events:
            new.control.warn(f"{new.label} stays a voter. `kubectl etcd remove` retires it.")
    new.revoke_credentials()


def restart(
    old: Departure, control: Control, observer: Observer, api: Api, script: str | None
) -> None:
    node, member = observer.cluster.node(old.node_uid), observer.cluster.etcd.member(old.member_id)
    is_serving, is_alive = _serves(observer.cluster, old), observer.cluster.is_alive(old)
    if facts := observer.seen.departing_host(old):
        control.persist(lambda: static_pods.restart(observer.host(old.address, facts)))
    elif not is_serving and is_alive:
        control.reporter.instruct(f"On {old.name}, as root:", RESTART_BY_HAND)
    elif not is_serving:
        report = observer.seen.report(old.address)
        why = report.message if isinstance(report, HostFailure) else "it is another machine."
        control.warn(
            f"{old.name} was not restarted: {why} If it comes back stopped, run there:\n"
            f"  {RESTART_BY_HAND}"
        )
    if node and node.cordoned and not old.was_cordoned:
        nodes.set_cordon(api, node, cordoned=False)
    if node and not is_serving and (member.is_healthy_voter if member else is_alive):
        try:
            control.wait(
                "the API server", lambda: _serves(observer.cluster_now(), old), 1, RESTART_SECONDS
            )
        except TimedOut:  # it may be why the node was to be replaced
            control.warn(f"{old.name}'s API server is still not ready.")
    if script and is_alive:
        hook.call(script, hook.JOINED, old.name, old.address, control, api)


def _serves(cluster: Cluster, old: Departure) -> bool:
    return any(
        cp_node.serves_api and old.address in cp_node.all_addresses for cp_node in cluster.cp_nodes
    )
