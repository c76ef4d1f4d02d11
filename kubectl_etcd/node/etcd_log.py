"""What a member complains of. One that cannot reach its peers says so only in its own log."""

import json
from collections.abc import Collection

FATAL, TROUBLING = ("fatal", "panic"), ("error", "warn")


def last_complaint(log: bytes, levels: Collection[str]) -> str:
    for line in reversed(log.decode(errors="replace").splitlines()):
        try:
            entry = json.loads(line[line.index("{") :])
        except ValueError:
            continue
        if entry.get("level") in levels:
            return ": ".join(str(entry[key]) for key in ("msg", "error") if key in entry)
    return ""
