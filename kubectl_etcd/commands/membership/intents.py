"""Finds what a request means: an operation to continue, one that is finished, or a new one."""

from kubectl_etcd.commands.membership.plan import external_pinning as external
from kubectl_etcd.commands.membership.plan import pinning
from kubectl_etcd.commands.membership.settings import with_settings
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core import strays, targets
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.addresses import host_of, is_ip
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Departure, Intent, Request
from kubectl_etcd.engine.history import operator
from kubectl_etcd.hosts.connector import is_destination
from kubectl_etcd.kube import tokens
from kubectl_etcd.observe.observer import Observer


def intent_for(
    request: Request, cluster: Cluster, connections: Connections, observer: Observer
) -> Intent:
    recorded = pinning.recorded(cluster, request)
    if recorded and not recorded.finished_at:
        return recorded
    operation_id, target = tokens.random_word(6), strays.target_of(request)
    if cluster.is_external:
        return _external(request, cluster, connections, observer, recorded, operation_id)
    if target and not targets.matching(cluster, target):
        stray = _remembered_stray(target, cluster, observer)
        if not stray and not recorded:
            stray = _unrecorded_stray(target, cluster, connections, observer)
        if stray:
            return pinning.pin_stray(cluster, request, stray, operation_id, operator())
    if recorded:
        return recorded
    for node_request in request.node_requests:
        if node_request.target:  # a mistyped name should not cost a round of SSH
            targets.resolve(cluster, node_request.target)
    observation = observer.observe_hosts(
        cluster, newcomers=[w.host for w in request.node_requests if w.host]
    )
    intent = pinning.pin(observation, request, operation_id, operator())
    return with_settings(intent, observation, observer, connections)


def _external(
    request: Request,
    cluster: Cluster,
    connections: Connections,
    observer: Observer,
    finished: Intent | None,
    operation_id: str,
) -> Intent:
    found = {
        w.target: external.remnant(cluster, w.target) for w in request.node_requests if w.target
    }
    remnants = list(filter(None, found.values()))
    if finished and (not remnants or finished.arrivals):
        return finished
    for target in (target for target, remnant in found.items() if not remnant):
        targets.resolve(cluster, target)
    observation = observer.observe_hosts(
        cluster,
        remnants,
        [node_request.host for node_request in request.node_requests if node_request.host],
    )
    intent = external.pin(observation, request, operation_id, operator())
    return with_settings(intent, observation, observer, connections)


def _remembered_stray(target: str, cluster: Cluster, observer: Observer) -> Departure | None:
    """One that is still off is none of this run's business."""
    old = strays.remembered(cluster, target)
    if not old or old in cluster.strays:
        return old
    return (
        old
        if isinstance(observer.observe_hosts(cluster, [old]).report(old.address), HostFacts)
        else None
    )


def _unrecorded_stray(
    target: str, cluster: Cluster, connections: Connections, observer: Observer
) -> Departure | None:
    connector = connections.ssh
    if not connector or not is_destination(target):
        return None
    if not is_ip(host_of(target)) and target not in connector.aliases():
        return None
    facts = observer.observe_hosts(cluster, newcomers=[target]).newcomers.get(target)
    stray = strays.recognised(cluster, facts) if isinstance(facts, HostFacts) else None
    # The target may be only another name for a node that is in the cluster.
    return stray if stray and not observer.observe_hosts(cluster, [stray]).doubt(stray) else None


def check_role(request: Request, cluster: Cluster) -> None:
    if request.role and cluster.is_stacked:
        raise BadInput("--role is for external etcd. A stacked node has both roles, or neither.")
