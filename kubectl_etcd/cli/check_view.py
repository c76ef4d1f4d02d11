"""`check` as text, and as a document."""

from collections import Counter
from typing import Any

from kubectl_etcd.cli import status_view
from kubectl_etcd.cli.terminal import table, wrapped
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.findings import Finding, Severity
from kubectl_etcd.core.takedown import hindrances
from kubectl_etcd.core.words import counted


def as_text(cluster: Cluster, found: list[Finding], width: int) -> str:
    rows = [("NODE", "HEALTH", "CAN GO DOWN NOW")]
    for seat in cluster.seats:
        against = "; ".join(hindrances(cluster, seat))
        health = seat.member.health if seat.member else "no member"
        rows.append((seat.name, health, f"no: {against}" if against else "yes"))
    tally = Counter(finding.severity for finding in found)
    errors, warnings = tally[Severity.ERROR], tally[Severity.WARNING]
    return "\n\n".join(
        [
            table(rows),
            wrapped(status_view.quorum_line(cluster), width),
            *(status_view.finding_as_text(finding, width) for finding in found),
            f"{counted(errors, 'error')}, {counted(warnings, 'warning')}.",
        ]
    )


def as_document(cluster: Cluster, found: list[Finding]) -> dict[str, Any]:
    return {
        "apiVersion": status_view.API_VERSION,
        "kind": "Check",
        "clusterID": f"{cluster.etcd.cluster_id:x}",
        "quorum": status_view.quorum_as_document(cluster),
        "nodes": [
            {
                "name": seat.name,
                "member": seat.member.hex_id if seat.member else None,
                "canGoDown": not hindrances(cluster, seat),
                "reasons": hindrances(cluster, seat),
            }
            for seat in cluster.seats
        ],
        "findings": list(map(status_view.finding_as_document, found)),
    }
