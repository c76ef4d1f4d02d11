"""What a member has in its log and does not know to be committed, on real etcd."""

import contextlib
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_etcd.etcd import wal
from kubectl_etcd.etcd.client import EtcdError

pytestmark = pytest.mark.every_release


def test_force_new_cluster_keeps_the_end_of_the_log_only_once_that_is_committed(etcd):
    statuses = [etcd.client("grpc", number).status() for number in range(3)]
    leader = next(n for n, status in enumerate(statuses) if status.leader == status.member_id)
    client = etcd.client("grpc", leader, seconds=0.5)
    client.put("early", "write")
    for number in set(range(3)) - {leader}:
        etcd.freeze(number)
    with contextlib.suppress(EtcdError):
        client.put("late", "write")
    for number in range(3):
        etcd.kill(number)
    data, crashed = etcd.folder / f"m{leader}", etcd.folder / "crashed"
    shutil.copytree(data, crashed)

    def keys_after_a_forced_start():
        etcd.start(leader, [leader], "--force-new-cluster")
        etcd.wait_until_healthy(leader)
        keys = etcd.etcdctl(leader, "get", "", "--from-key", "--keys-only").stdout.split()
        etcd.kill(leader)
        shutil.rmtree(data)
        shutil.copytree(crashed, data)
        return keys

    assert keys_after_a_forced_start() == ["early"]
    (path,) = (data / "member/wal").glob("*.wal")
    segment = path.read_bytes()
    found = wal.commitment(segment, 0)
    assert found.entries == 1
    with open(path, "r+b") as file:
        file.seek(found.offset)
        file.write(found.record)
    assert wal.commitment(path.read_bytes(), 0) is None
    assert keys_after_a_forced_start() == ["early", "late"]

    # Whatever lies beyond a gap may be committed entries, which only etcd may judge.
    assert wal.commitment(segment[:-1] + b"x", 0).record == b""
    assert wal.commitment(segment[: found.offset] + b"\x7f", 0) == wal.Commitment(
        1, found.offset, b""
    )


@given(st.binary(max_size=200))
def test_what_is_no_log_is_left_alone(data):
    assert wal.commitment(data, 5) is None
