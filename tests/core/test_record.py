"""Stored records. A file in records/ is never edited: every later release must read it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_etcd.core.model import record
from kubectl_etcd.core.model.intent import Arrival, Departure, Intent, Replacement, Role, Stage
from kubectl_etcd.core.model.node_metadata import NodeMetadata
from kubectl_etcd.core.model.nodes import Taint
from kubectl_etcd.core.settings.model import Carried, Copy, Omission

FORMAT_1 = Path(__file__).with_name("records").joinpath("format-1.json").read_text()
FORMAT_2 = Path(__file__).with_name("records").joinpath("format-2.json").read_text()
FORMAT_3 = Path(__file__).with_name("records").joinpath("format-3.json").read_text()


def test_format_1_opens_whole():
    intent = record.decode(FORMAT_1)
    identity = ("cp1", "10.0.0.1", "/var/lib/etcd", 2**64 - 2, "etcd1", "uid-1", "m1")
    old = Departure(*identity, was_cordoned=True, was_rival=True)
    node_metadata = NodeMetadata({"team": "platform"}, (Taint("dedicated", "NoSchedule", "infra"),))
    new = Arrival(
        "ops@cp4", "cp4", "10.0.0.4", "m4", "a", Stage.STARTED, node_metadata, is_announced=True
    )
    assert intent.replacements == (Replacement(old, new),)
    assert (intent.id, intent.cluster_id, intent.prior_members) == ("abc123", 0xC1, (2**64 - 2, 2))
    assert json.loads(record.encode(intent)) == json.loads(FORMAT_1)


def test_format_2_opens_whole():
    intent = record.decode(FORMAT_2)
    (replacement,), (before,) = intent.replacements, record.decode(FORMAT_1).replacements
    assert (intent.is_external, intent.role) == (True, Role.ETCD)
    assert replacement.old == replace(before.old, events_member_id=0xE1, keeps=Role.CONTROL_PLANE)
    assert replacement.new == replace(before.new, roles=(Role.ETCD,), member_name="etcd4")
    assert json.loads(record.encode(intent)) == json.loads(FORMAT_2)


def test_format_3_opens_whole():
    intent = record.decode(FORMAT_3)
    (new,) = intent.arrivals
    assert new.node_metadata.annotations == {"example.com/owner": "platform"}
    assert new.carried == Carried(
        "cp1",
        {
            ("etcd", "flags", "quota-backend-bytes"): ["8"],
            ("kube-scheduler", "flags", "bind-address"): None,
        },
        {"max-pods": ("150",)},
        (Copy("/etc/default/kubelet", "aa", {"cp1": "cp4"}, "bb"),),
        ("/etc/audit",),
        ("/etc/kubernetes/patches/etcd.yaml",),
        "/ssd/etcd",
        (Omission("zone a", "it is not known", "Give it"),),
    )
    assert json.loads(record.encode(intent)) == json.loads(FORMAT_3)


def test_a_finished_operation_is_stored_as_earlier_releases_read_it():
    intent = record.decode(FORMAT_3)
    assert json.loads(record.encode(intent.finished(intent.started_at)))["format"] == 1


ids = st.integers(1, 2**64 - 1)
departures = st.builds(Departure, member_id=st.none() | ids, node_uid=..., was_cordoned=...)
replacements = st.builds(
    Replacement, st.none() | departures, st.none() | st.builds(Arrival, stage=...), st.booleans()
)


@given(
    st.builds(
        Intent,
        cluster_id=ids,
        prior_members=st.tuples(ids, ids),
        replacements=st.lists(replacements, max_size=3).map(tuple),
        finished_at=...,
    )
)
def test_what_is_written_is_read_back(intent):
    assert record.decode(record.encode(intent)) == intent


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 4}', "later release"),
        ('{"format": 1}', "damaged"),
        ("[]", "damaged"),
        (b"\xff", "damaged"),
    ],
)
def test_a_record_that_cannot_be_read_says_why(text, cause):
    with pytest.raises(record.UnreadableRecord, match=cause):
        record.decode(text)
