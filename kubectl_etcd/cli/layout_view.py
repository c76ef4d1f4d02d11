"""What planned etcd clusters survive, as text and as a document."""

from collections.abc import Sequence
from typing import Any

from kubectl_etcd.cli.terminal import table
from kubectl_etcd.commands.check.layouts import Layout
from kubectl_etcd.core.safety.quorum import fatal_zones
from kubectl_etcd.core.words import counted, listed


def as_text(layouts: Sequence[Layout]) -> str:
    rows = [("CLUSTER", "MEMBERS", "ZONES", "SURVIVES")]
    for layout in layouts:
        fatal, spare = fatal_zones(layout.zones), layout.quorum.fault_tolerance
        survives = counted(spare, "failure") if spare else "no failure"
        if spare and fatal is not None:
            survives += f"; not the loss of {listed(fatal, 'or')}" if fatal else "; any one zone"
        zones = "-" if fatal is None else str(len(set(layout.zones)))
        rows.append((layout.name, str(len(layout.members)), zones, survives))
    return table(rows)


def as_document(layout: Layout) -> dict[str, Any]:
    fatal = fatal_zones(layout.zones)
    return {
        "name": layout.name,
        "members": [{"name": m.name, "host": m.home, "zone": m.zone} for m in layout.members],
        "needed": layout.quorum.needed,
        "faultTolerance": layout.quorum.fault_tolerance,
        "fatalZones": None if fatal is None else list(fatal),
    }
