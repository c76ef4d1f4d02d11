"""Finds what a request means: an operation to continue, one that is finished, or a new one."""

from kubectl_etcd.core import pinning, strays, targets
from kubectl_etcd.core.addresses import host_of, is_ip
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.external import pinning as external
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Departure, Intent, Request
from kubectl_etcd.hosts.connector import is_destination
from kubectl_etcd.kube import tokens
from kubectl_etcd.operations.history import operator
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.settings import with_settings
from kubectl_etcd.operations.surveyor import Surveyor


def intent_for(request: Request, cluster: Cluster, session: Session, surveyor: Surveyor) -> Intent:
    recorded = pinning.recorded(cluster, request)
    if recorded and not recorded.finished_at:
        return recorded
    operation_id, target = tokens.random_word(6), strays.target_of(request)
    if cluster.is_external:
        return _external(request, cluster, session, surveyor, recorded, operation_id)
    if target and not targets.matching(cluster, target):
        stray = _remembered_stray(target, cluster, surveyor)
        if not stray and not recorded:
            stray = _unrecorded_stray(target, cluster, session, surveyor)
        if stray:
            return pinning.pin_stray(cluster, request, stray, operation_id, operator())
    if recorded:
        return recorded
    for wish in request.wishes:
        if wish.target:  # a mistyped name should not cost a round of SSH
            targets.resolve(cluster, wish.target)
    survey = surveyor.survey(cluster, newcomers=[w.host for w in request.wishes if w.host])
    intent = pinning.pin(survey, request, operation_id, operator())
    return with_settings(intent, survey, surveyor, session)


def _external(
    request: Request,
    cluster: Cluster,
    session: Session,
    surveyor: Surveyor,
    finished: Intent | None,
    operation_id: str,
) -> Intent:
    found = {w.target: external.remnant(cluster, w.target) for w in request.wishes if w.target}
    remnants = list(filter(None, found.values()))
    if finished and (not remnants or finished.arrivals):
        return finished
    for target in (target for target, remnant in found.items() if not remnant):
        targets.resolve(cluster, target)
    survey = surveyor.survey(cluster, remnants, [wish.host for wish in request.wishes if wish.host])
    intent = external.pin(survey, request, operation_id, operator())
    return with_settings(intent, survey, surveyor, session)


def _remembered_stray(target: str, cluster: Cluster, surveyor: Surveyor) -> Departure | None:
    """One that is still off is none of this run's business."""
    old = strays.remembered(cluster, target)
    if not old or old in cluster.strays:
        return old
    return (
        old if isinstance(surveyor.survey(cluster, [old]).report(old.address), HostFacts) else None
    )


def _unrecorded_stray(
    target: str, cluster: Cluster, session: Session, surveyor: Surveyor
) -> Departure | None:
    connector = session.connector
    if not connector or not is_destination(target):
        return None
    if not is_ip(host_of(target)) and target not in connector.aliases():
        return None
    facts = surveyor.survey(cluster, newcomers=[target]).newcomers.get(target)
    stray = strays.recognised(cluster, facts) if isinstance(facts, HostFacts) else None
    # The target may be only another name for a node that is in the cluster.
    return stray if stray and not surveyor.survey(cluster, [stray]).doubt(stray) else None
