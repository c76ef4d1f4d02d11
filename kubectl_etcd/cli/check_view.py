"""`check` as text, and as a document. With `--offline` there is no cluster."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from kubectl_etcd.cli import layout_view, status_view
from kubectl_etcd.cli.terminal import folded, table, wrapped
from kubectl_etcd.commands.check.layouts import Layout
from kubectl_etcd.commands.check.takedown import Answer, takedown
from kubectl_etcd.core.findings import Finding, Severity
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.words import counted


def as_text(
    cluster: Cluster | None,
    layouts: Sequence[Layout],
    found: list[Finding],
    width: int,
    behind_endpoint: frozenset[str] | None = None,
) -> str:
    parts = (
        [_nodes(cluster, behind_endpoint, width), wrapped(status_view.quorum_line(cluster), width)]
        if cluster
        else []
    )
    parts += [layout_view.as_text(layouts)] if layouts else []
    parts += (status_view.finding_as_text(finding, width) for finding in found)
    tally = Counter(finding.severity for finding in found)
    errors, warnings = tally[Severity.ERROR], tally[Severity.WARNING]
    return "\n\n".join([*parts, f"{counted(errors, 'error')}, {counted(warnings, 'warning')}."])


def _nodes(cluster: Cluster, behind_endpoint: frozenset[str] | None, width: int) -> str:
    rows = [("NODE", "HEALTH", "CAN GO DOWN NOW")]
    for cp_node in cluster.cp_nodes:
        answer, reasons = takedown(cluster, cp_node, behind_endpoint)
        health = cp_node.member.health if cp_node.member else "no member"
        rows.append(
            (cp_node.name, health, f"{answer}: {'; '.join(reasons)}" if reasons else answer)
        )
    return table(folded(rows, 2, width))


def _node(
    cluster: Cluster, cp_node: ControlPlaneNode, behind_endpoint: frozenset[str] | None
) -> dict[str, Any]:
    answer, reasons = takedown(cluster, cp_node, behind_endpoint)
    return {
        "name": cp_node.name,
        "member": cp_node.member.hex_id if cp_node.member else None,
        "canGoDown": answer is Answer.YES,
        "verdict": answer.value,
        "reasons": reasons,
    }


def as_document(
    cluster: Cluster | None,
    layouts: Sequence[Layout],
    found: list[Finding],
    behind_endpoint: frozenset[str] | None = None,
) -> dict[str, Any]:
    return {
        "apiVersion": status_view.API_VERSION,
        "kind": "Check",
        "clusterID": cluster and f"{cluster.etcd.cluster_id:x}",
        "quorum": cluster and status_view.quorum_as_document(cluster),
        "nodes": [_node(cluster, cp_node, behind_endpoint) for cp_node in cluster.cp_nodes]
        if cluster
        else [],
        "layouts": list(map(layout_view.as_document, layouts)),
        "findings": list(map(status_view.finding_as_document, found)),
    }
