"""IDs are part of the interface, so the docs list exactly those that exist."""

import re
from pathlib import Path

from kubectl_etcd.core import findings
from kubectl_etcd.core.guards import GUARDS

DOCS = Path(__file__).parents[2] / "docs"


def test_every_guard_has_its_row():
    assert re.findall(r"(?m)^\| `([a-z-]+)` \|", (DOCS / "safety.md").read_text()) == list(GUARDS)


def test_every_finding_is_listed():
    source = Path(findings.__file__).read_text()
    made = set(re.findall(r'_(?:error|warning|info)\)?\(\s*"([a-z-]+)"', source))
    section = (DOCS / "reference.md").read_text().split("## Findings")[1].split("##")[0]
    assert set(re.findall(r"`([a-z-]+)`", section)) == made
