"""What a release stored opens whole. What a later release stored is refused, and not misread."""

import json

import pytest

from kubectl_etcd.core.model import record, restore_marker
from kubectl_etcd.engine.lock import claim
from kubectl_etcd.etcd.client import Entry
from kubectl_etcd.observe import store
from tests.released.promises import every_release, frozen

LATER = {"format": 99}
records = pytest.mark.parametrize("name", ["record-stacked", "record-external"])


def holds(whole, part):
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def entry(key, data, created=1):
    """The keys are spelled out, since they are promised too."""
    return Entry(f"/kubectl-etcd/{key}", json.dumps(data).encode(), created, created)


@every_release
@records
def test_a_record_opens_whole(release, name):
    then = frozen(release, f"stored/{name}")
    (intent,) = store.parse([entry("operations/abc123", then)]).operations
    now = json.loads(record.encode(intent))
    assert holds(now, then | {"format": now["format"]})


@every_release
@records
def test_a_later_record_is_not_opened(release, name):
    found = store.parse([entry("operations/abc123", frozen(release, f"stored/{name}") | LATER)])
    assert found.operations == ()
    assert "format 99, from a later release" in found.unreadable["/kubectl-etcd/operations/abc123"]


@every_release
def test_a_claim_holds_the_lock_and_names_its_holder(release):
    running = "ops@desk is running `kubectl etcd defrag`"
    for name, step in (("lock", ""), ("lock-at-a-step", ", at the step: [2/5] Defragment cp2")):
        found = store.parse([entry("locks/1", frozen(release, f"stored/{name}"))])
        assert store.holder_of(found.lock.value) == running + step


@every_release
def test_a_claim_of_today_is_one_that_the_release_reads(release):
    then = frozen(release, "stored/lock")
    now = json.loads(claim(then["operator"], then["command"]))
    assert holds(now, then | {"id": now["id"]})


@every_release
def test_a_later_claim_holds_the_lock_and_is_not_quoted(release):
    own = frozen(release, "stored/lock")
    found = store.parse([entry("locks/1", own, created=2), entry("locks/2", own | LATER)])
    holder = store.holder_of(found.lock.value)
    assert "later release" in holder
    assert own["operator"] not in holder


@every_release
def test_a_restore_marker_opens_whole(release):
    then = frozen(release, "stored/restore-marker")
    assert holds(json.loads(restore_marker.encode(restore_marker.decode(json.dumps(then)))), then)
