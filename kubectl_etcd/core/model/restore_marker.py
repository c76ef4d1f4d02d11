"""The note that restored data carries until its cluster serves. Every release must read it."""

import json
from dataclasses import dataclass
from datetime import datetime

FORMAT = 1
RECOVERY = "recovery"
# Within the member folder, so that it comes and goes with the data.
FILE = "kubectl-etcd.json"


@dataclass(frozen=True)
class Absentee:
    """An old member that is not part of the new cluster."""

    name: str
    address: str
    # Its host was reached, and can start no member any more.
    is_fenced: bool


@dataclass(frozen=True)
class RestoreMarker:
    # The snapshot's hash, or RECOVERY.
    source: str
    began_at: datetime
    revision: int
    addresses: tuple[str, ...]
    absentees: tuple[Absentee, ...]

    @property
    def stamp(self) -> str:
        return f"{self.began_at:%Y%m%dT%H%M%SZ}"


def encode(marker: RestoreMarker) -> str:
    return json.dumps(
        {
            "format": FORMAT,
            "source": marker.source,
            "beganAt": marker.began_at.isoformat(),
            "revision": marker.revision,
            "addresses": marker.addresses,
            "absentees": [
                {"name": gone.name, "address": gone.address, "fenced": gone.is_fenced}
                for gone in marker.absentees
            ],
        }
    )


def decode(text: str) -> RestoreMarker | None:
    """None for one that cannot be read. Starting afresh is safe, unless it has a `later_format`."""
    try:
        data = json.loads(text)
        absentees = (Absentee(a["name"], a["address"], a["fenced"]) for a in data["absentees"])
        began_at, addresses = datetime.fromisoformat(data["beganAt"]), tuple(data["addresses"])
        marker = RestoreMarker(
            data["source"], began_at, data["revision"], addresses, tuple(absentees)
        )
        return marker if data["format"] == FORMAT else None
    except (ValueError, KeyError, TypeError):
        return None


def later_format(text: str) -> int | None:
    """Only the release that wrote such a one knows how far it got."""
    try:
        found = json.loads(text)["format"]
    except (ValueError, KeyError, TypeError):
        return None
    return found if isinstance(found, int) and found > FORMAT else None
