"""`check` as text, and as a document. With `--offline` there is no cluster."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from kubectl_etcd.cli import layout_view, status_view
from kubectl_etcd.cli.terminal import folded, table, wrapped
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.findings import Finding, Severity
from kubectl_etcd.core.layouts import Layout
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.takedown import Answer, takedown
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
    for seat in cluster.seats:
        answer, reasons = takedown(cluster, seat, behind_endpoint)
        health = seat.member.health if seat.member else "no member"
        rows.append((seat.name, health, f"{answer}: {'; '.join(reasons)}" if reasons else answer))
    return table(folded(rows, 2, width))


def _node(cluster: Cluster, seat: Seat, behind_endpoint: frozenset[str] | None) -> dict[str, Any]:
    answer, reasons = takedown(cluster, seat, behind_endpoint)
    return {
        "name": seat.name,
        "member": seat.member.hex_id if seat.member else None,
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
        "nodes": [_node(cluster, seat, behind_endpoint) for seat in cluster.seats]
        if cluster
        else [],
        "layouts": list(map(layout_view.as_document, layouts)),
        "findings": list(map(status_view.finding_as_document, found)),
    }
