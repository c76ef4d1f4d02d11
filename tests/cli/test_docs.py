"""IDs are part of the interface, so the docs list exactly those that exist."""

import re
from pathlib import Path

from kubectl_etcd.commands.check import findings as audit
from kubectl_etcd.commands.check import layouts
from kubectl_etcd.commands.guard_ids import GUARD_IDS
from kubectl_etcd.commands.membership.guards import GUARDS
from kubectl_etcd.commands.set_endpoint.guards import MOVE_GUARDS
from kubectl_etcd.core import findings

DOCS = Path(__file__).parents[2] / "docs"


def test_every_guard_has_its_row():
    assert re.findall(r"(?m)^\| `([a-z-]+)` \|", (DOCS / "safety.md").read_text()) == [*GUARD_IDS]


def test_every_finding_has_its_entry():
    source = "".join(Path(module.__file__).read_text() for module in (findings, audit, layouts))
    made = set(re.findall(r'\b(?:error|warning|info)\)?\(\s*"([a-z-]+)"', source))
    entries = re.findall(r"(?m)^\| `([a-z-]+)` \|.+\|.+\|$", (DOCS / "findings.md").read_text())
    assert sorted(entries) == sorted(made)


def test_set_endpoint_has_no_guard_of_its_own():
    assert set(MOVE_GUARDS) <= set(GUARDS)


def test_every_link_leads_somewhere():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            titles = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text())
            assert anchor in ("", *(title.lower().replace(" ", "-") for title in titles)), page
