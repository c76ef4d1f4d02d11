"""`snapshot status` as text, and as a document."""

from typing import Any

from kubectl_etcd.cli.status_view import API_VERSION, listed_member
from kubectl_etcd.cli.terminal import table
from kubectl_etcd.core.model.backups import Place, Summary
from kubectl_etcd.core.words import size


def as_text(place: Place, summary: Summary) -> str:
    members = (f"{m.name or m.hex_id} ({', '.join(m.addresses)})" for m in summary.members)
    alarms = (f"{alarm.kind} of {alarm.member_id:x}" for alarm in summary.alarms)
    rows = [
        ("File:", str(place)),
        ("Hash:", f"{summary.sha256} (verified)"),
        ("Size:", size(summary.size)),
        ("Revision:", str(summary.revision)),
        ("Storage:", summary.storage_version or "3.5 or earlier"),
        ("Members:", ", ".join(sorted(members)) or "<none>"),
        ("Alarms:", ", ".join(alarms) or "<none>"),
    ]
    return table(rows, gap=2)


def as_document(place: Place, summary: Summary) -> dict[str, Any]:
    return {
        "apiVersion": API_VERSION,
        "kind": "Snapshot",
        "file": str(place),
        "sha256": summary.sha256,
        "size": summary.size,
        "revision": summary.revision,
        "storageVersion": summary.storage_version,
        "members": list(map(listed_member, summary.members)),
        "alarms": [{"member": f"{a.member_id:x}", "alarm": a.kind} for a in summary.alarms],
    }
