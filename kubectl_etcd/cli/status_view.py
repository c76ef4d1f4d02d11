"""`status` as a table, and as a document."""

import textwrap
from collections.abc import Mapping
from typing import Any

from kubectl_etcd.cli.terminal import table, wrapped
from kubectl_etcd.core.findings import Finding, findings
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import Member, Rival
from kubectl_etcd.core.words import command, counted, size

API_VERSION = "kubectl-etcd/v1"
COLUMNS = ("NODE", "MEMBER", "ROLE", "HEALTH", "ZONE", "VERSION", "SIZE", "LAG")
WIDE_COLUMNS = ("NAME", "PEER-URLS", "EVIDENCE", "VIA")
NONE = "-"


def _role(cluster: Cluster, member: Member) -> str:
    if member.is_learner:
        return "learner"
    return "leader" if member.id == cluster.etcd.leader else "follower"


def as_text(cluster: Cluster, ways: Mapping[int, str], *, wide: bool, width: int) -> str:
    rows = [COLUMNS + WIDE_COLUMNS, *(_row(cluster, cp_node, ways) for cp_node in cluster.cp_nodes)]
    parts = [table(_shown(cluster, rows, wide=wide), gap=2), wrapped(quorum_line(cluster), width)]
    if events := cluster.of_events:
        rows = [
            rows[0],
            *(_row(events, cp_node, ways) for cp_node in events.cp_nodes if cp_node.member),
        ]
        parts.append(f"The events cluster:\n{table(_shown(events, rows, wide=wide), gap=2)}")
        parts.append(wrapped(quorum_line(events), width))
    return "\n\n".join(
        [*parts, *(finding_as_text(finding, width) for finding in findings(cluster))]
    )


def as_rows(cluster: Cluster, ways: Mapping[int, str], *, wide: bool) -> str:
    """For --no-headers."""
    rows = [COLUMNS + WIDE_COLUMNS, *(_row(cluster, cp_node, ways) for cp_node in cluster.cp_nodes)]
    return table(_shown(cluster, rows, wide=wide)[1:], gap=2)


def _shown(cluster: Cluster, rows: list[tuple[str, ...]], *, wide: bool) -> list[tuple[str, ...]]:
    # An external member need not be a Node.
    first = ("HOST" if cluster.is_external else "NODE", *rows[0][1:])
    return [row if wide else row[: len(COLUMNS)] for row in (first, *rows[1:])]


def _row(cluster: Cluster, cp_node: ControlPlaneNode, ways: Mapping[int, str]) -> tuple[str, ...]:
    member = cp_node.member
    node = cp_node.name if cp_node.node or cluster.is_external else "<none>"
    node = node if cluster.config else f"{cp_node.name}?"
    if not member:
        return (node, "<none>", NONE, NONE, cp_node.zone or NONE, *[NONE] * 7)
    return (
        node,
        member.hex_id,
        _role(cluster, member),
        member.health,
        cp_node.zone or NONE,
        member.version or NONE,
        NONE if member.db_size is None else size(member.db_size),
        NONE if member.lag is None else str(member.lag),
        member.name or NONE,
        ",".join(member.peer_urls),
        cp_node.evidence or NONE,
        ways.get(member.id, NONE),
    )


def quorum_line(cluster: Cluster) -> str:
    now = cluster.quorum
    count = f"{now.healthy} of {counted(now.voters, 'voter')} healthy, {now.needed} needed"
    if not cluster.etcd.is_available:
        return f"Quorum is {'not known' if cluster.is_quorum_unknown else 'LOST'}: {count}."
    if not now.holds:
        return f"etcd serves, but too few voters were seen to tell its margin: {count}."
    return f"Quorum holds: {count}. Survives {counted(now.fault_tolerance, 'more failure')}."


def finding_as_text(finding: Finding, width: int) -> str:
    text = f"{finding.severity.capitalize()} ({finding.id}): {finding.message}"
    return f"{wrapped(text, width)}\n{textwrap.indent(finding.fix, '  ')}".rstrip()


def as_document(cluster: Cluster, ways: Mapping[int, str]) -> dict[str, Any]:
    etcd = cluster.etcd
    return {
        "apiVersion": API_VERSION,
        "kind": "Status",
        "clusterID": f"{etcd.cluster_id:x}",
        "leader": f"{etcd.leader:x}" if etcd.leader else None,
        "quorum": quorum_as_document(cluster),
        "members": [_member(cluster, s, s.member, ways) for s in cluster.cp_nodes if s.member],
        "otherClusters": [*map(_rival, etcd.rivals), *_events(cluster.of_events, ways)],
        "operations": [_operation(intent) for intent in cluster.unfinished],
        "findings": list(map(finding_as_document, findings(cluster))),
    }


def unread_as_document(finding: Finding) -> dict[str, Any]:
    """Scripts count on an ID and a quorum that are never null. To etcd too, 0 means no ID."""
    return {
        "apiVersion": API_VERSION,
        "kind": "Status",
        "clusterID": "0",
        "leader": None,
        "quorum": {"voters": 0, "healthy": 0, "needed": 1, "available": False, "faultTolerance": 0},
        "members": [],
        "otherClusters": [],
        "operations": [],
        "findings": [finding_as_document(finding)],
    }


def quorum_as_document(cluster: Cluster) -> dict[str, Any]:
    now = cluster.quorum
    return {
        "voters": now.voters,
        "healthy": now.healthy,
        "needed": now.needed,
        "available": cluster.etcd.is_available,
        "faultTolerance": now.fault_tolerance,
    }


def finding_as_document(finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.id,
        "severity": finding.severity.value,
        "message": finding.message,
        "fix": finding.fix,
    }


def listed_member(member: Member) -> dict[str, Any]:
    return {
        "id": member.hex_id,
        "name": member.name or None,
        "peerURLs": list(member.peer_urls),
        "clientURLs": list(member.client_urls),
    }


def _member(
    cluster: Cluster, cp_node: ControlPlaneNode, member: Member, ways: Mapping[int, str]
) -> dict[str, Any]:
    return listed_member(member) | {
        "node": cp_node.node.name if cp_node.node else None,
        "host": cp_node.alias,
        "zone": cp_node.zone,
        "role": _role(cluster, member),
        "health": member.health.value,
        "version": member.version,
        "dbSize": member.db_size,
        "lag": member.lag,
        "evidence": cp_node.evidence or None,
        "via": ways.get(member.id),
    }


def _rival(rival: Rival) -> dict[str, Any]:
    return {
        "purpose": "rival",
        "clusterID": f"{rival.cluster_id:x}",
        "available": rival.has_quorum,
        "answersAt": list(rival.addresses),
        "members": [listed_member(member) for member in rival.members],
    }


def _events(events: Cluster | None, ways: Mapping[int, str]) -> list[dict[str, Any]]:
    if not events:
        return []
    etcd, cp_nodes = events.etcd, events.cp_nodes
    document = {
        "purpose": "events",
        "clusterID": f"{etcd.cluster_id:x}",
        "available": etcd.is_available,
        "answersAt": [
            cp_node.address for cp_node in cp_nodes if cp_node.member and cp_node.member.answers
        ],
        "leader": f"{etcd.leader:x}" if etcd.leader else None,
        "quorum": quorum_as_document(events),
        "members": [
            _member(events, cp_node, cp_node.member, ways) for cp_node in cp_nodes if cp_node.member
        ],
    }
    return [document]


def _operation(intent: Intent) -> dict[str, Any]:
    return {
        "command": command(*intent.words),
        "startedBy": intent.started_by,
        "startedAt": f"{intent.started_at:%Y-%m-%dT%H:%M:%SZ}",
    }
