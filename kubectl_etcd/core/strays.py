"""Hosts that were dead when they were removed. They keep their keys, and may start again."""

import re
from dataclasses import replace
from datetime import timedelta

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import HostFacts, is_foreign
from kubectl_etcd.core.model.intent import Departure, Intent, Request
from kubectl_etcd.core.model.members import Certificate
from kubectl_etcd.core.model.nodes import API_SERVER, DEFAULT_DATA_DIR, MANIFESTS_DIR

REMEMBERED = timedelta(days=90)


def unerased(cluster: Cluster) -> list[tuple[Intent, Departure]]:
    """Each with the record that tells of it. A later change at the same address settles one."""
    latest: dict[str, tuple[Intent, Departure | None]] = {}
    for intent in sorted(cluster.operations, key=lambda intent: intent.started_at):
        if intent.finished_at and cluster.now - intent.finished_at < REMEMBERED:
            latest |= {old.address: (intent, old) for old in intent.departures}
            latest |= {new.address: (intent, None) for new in intent.arrivals}
    taken = {address for member in cluster.etcd.members for address in member.all_addresses}
    return [
        (intent, replace(old, member_id=None, node_uid=None, is_unerased=False))
        for intent, old in latest.values()
        if old and old.is_unerased and old.address not in taken
    ]


def is_kubelet_of(certificate: Certificate, old: Departure) -> bool:
    name = re.escape(old.name)
    return bool(re.search(rf"CN=({name}@\d+|system:node:{name})(,|$)", certificate.subject))


def target_of(request: Request) -> str | None:
    """Only the removal of one target can mean a stray host."""
    (node_request, *others) = request.node_requests
    return None if others or node_request.joins else node_request.target


def remembered(cluster: Cluster, target: str) -> Departure | None:
    return next((old for _, old in unerased(cluster) if old.answers_to(target)), None)


def recognised(cluster: Cluster, facts: HostFacts) -> Departure | None:
    """A host that no record tells of, which has this cluster's CA and an API server."""
    has_ca = facts.ca_pins and not is_foreign(facts, cluster.ca_pins)
    if not has_ca or f"{MANIFESTS_DIR}/{API_SERVER}.yaml" not in facts.leftovers:
        return None
    data_dir = cluster.config.data_dir if cluster.config else DEFAULT_DATA_DIR
    identity = (facts.hostname, facts.peer_facing_address, facts.data_dir or data_dir)
    return Departure(*identity, machine_id=facts.machine_id, was_rival=True)
