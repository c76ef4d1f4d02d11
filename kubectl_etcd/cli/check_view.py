"""`check` as text, and as a document. With `--offline` there is no cluster."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from kubectl_etcd.cli import layout_view, status_view
from kubectl_etcd.cli.terminal import folded, table, wrapped
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.findings import Finding, Severity
from kubectl_etcd.core.layouts import Layout
from kubectl_etcd.core.takedown import hindrances
from kubectl_etcd.core.words import counted


def as_text(
    cluster: Cluster | None, layouts: Sequence[Layout], found: list[Finding], width: int
) -> str:
    parts = (
        [_nodes(cluster, width), wrapped(status_view.quorum_line(cluster), width)]
        if cluster
        else []
    )
    parts += [layout_view.as_text(layouts)] if layouts else []
    parts += (status_view.finding_as_text(finding, width) for finding in found)
    tally = Counter(finding.severity for finding in found)
    errors, warnings = tally[Severity.ERROR], tally[Severity.WARNING]
    return "\n\n".join([*parts, f"{counted(errors, 'error')}, {counted(warnings, 'warning')}."])


def _nodes(cluster: Cluster, width: int) -> str:
    rows = [("NODE", "HEALTH", "CAN GO DOWN NOW")]
    for seat in cluster.seats:
        against = "; ".join(hindrances(cluster, seat))
        health = seat.member.health if seat.member else "no member"
        rows.append((seat.name, health, f"no: {against}" if against else "yes"))
    return table(folded(rows, 2, width))


def as_document(
    cluster: Cluster | None, layouts: Sequence[Layout], found: list[Finding]
) -> dict[str, Any]:
    return {
        "apiVersion": status_view.API_VERSION,
        "kind": "Check",
        "clusterID": cluster and f"{cluster.etcd.cluster_id:x}",
        "quorum": cluster and status_view.quorum_as_document(cluster),
        "nodes": [
            {
                "name": seat.name,
                "member": seat.member.hex_id if seat.member else None,
                "canGoDown": not hindrances(cluster, seat),
                "reasons": hindrances(cluster, seat),
            }
            for seat in cluster.seats
        ]
        if cluster
        else [],
        "layouts": list(map(layout_view.as_document, layouts)),
        "findings": list(map(status_view.finding_as_document, found)),
    }
