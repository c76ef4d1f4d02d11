"""The note in restored data. Every format that was ever written must go on being read."""

from pathlib import Path

import pytest

from kubectl_etcd.core.model.restore_marker import (
    RECOVERY,
    Absentee,
    RestoreMarker,
    decode,
    encode,
    later_format,
)
from tests.world import NOW

FORMAT_1 = (Path(__file__).with_name("records") / "ticket-1.json").read_text().strip()
MARKER = RestoreMarker(
    RECOVERY, NOW, 1100005000, ("10.0.0.1",), (Absentee("cp2", "10.0.0.2", True),)
)


def test_format_1_is_read_and_written():
    assert (decode(FORMAT_1), encode(MARKER)) == (MARKER, FORMAT_1)


@pytest.mark.parametrize("text", ["", "[]", FORMAT_1[:-9], FORMAT_1.replace(": 1,", ": 2,")])
def test_one_that_cannot_be_read_is_not_continued(text):
    assert decode(text) is None


def test_only_a_later_format_is_told_apart_from_damage():
    texts = (FORMAT_1, "", "[]", '{"format": "2"}', '{"format": 2}')
    assert list(map(later_format, texts)) == [None, None, None, None, 2]
