"""`alarm list` as text, and as a document."""

from typing import Any

from kubectl_etcd.cli.status_view import API_VERSION
from kubectl_etcd.cli.terminal import table, wrapped
from kubectl_etcd.core import advice
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import CORRUPT
from kubectl_etcd.core.words import size


def as_text(cluster: Cluster, width: int, *, headers: bool = True) -> str:
    rows = [("ALARM", "MEMBER", "NAME", "SIZE", "QUOTA")]
    for entry in as_document(cluster)["alarms"]:
        sizes = [size(entry[key]) if entry[key] else "-" for key in ("dbSize", "quota")]
        rows.append(
            (entry["alarm"], entry["member"], entry["name"] or "<none>", sizes[0], sizes[1])
        )
    if not headers:
        return table(rows[1:])
    first = advice.about_alarm(cluster, min(cluster.etcd.alarms, key=lambda a: a.kind != CORRUPT))
    return f"{table(rows)}\n\n{wrapped(first.message, width)}\n  {first.fix}"


def as_document(cluster: Cluster) -> dict[str, Any]:
    members = ((alarm, cluster.etcd.member(alarm.member_id)) for alarm in cluster.etcd.alarms)
    return {
        "apiVersion": API_VERSION,
        "kind": "AlarmList",
        "alarms": [
            {
                "alarm": alarm.kind,
                "member": f"{alarm.member_id:x}",
                "name": member and cluster.name_of(member),
                "dbSize": member and member.db_size,
                "quota": member and cluster.known_quota(member),
                "fix": advice.about_alarm(cluster, alarm).fix,
            }
            for alarm, member in members
        ],
    }
