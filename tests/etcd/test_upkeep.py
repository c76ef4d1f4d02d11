"""`defrag` and `alarm` on a bare etcd."""

import json

import pytest

from tests.cli.plugin import run_plugin
from tests.etcd.loopback import loopback_cluster
from tests.lab.shell import wait_for

pytestmark = pytest.mark.every_release
QUOTA = 16_000_000


@pytest.fixture
def small(tmp_path):
    with loopback_cluster(tmp_path, f"--quota-backend-bytes={QUOTA}") as etcd:
        yield etcd


def change(etcd, *words, code=0):
    done = run_plugin(*words, "--yes", "-o", "json", *etcd.flags)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def alarms(etcd):
    listed = json.loads(run_plugin("alarm", "list", "-o", "json", *etcd.flags).stdout)
    return {alarm["alarm"] for alarm in listed["alarms"]}


def statuses(etcd, numbers=range(3)):
    return [etcd.client("grpc", number).status() for number in numbers]


def test_the_leader_goes_last_after_a_handover_and_a_second_run_finds_nothing_to_gain(etcd):
    etcd.churn(12)
    leader = next(n for n, s in enumerate(statuses(etcd)) if s.leader == s.member_id)
    done = change(etcd, "defrag", "--compact")["completed"]
    actions = ["compact", "defragment", "defragment", "move-leader", "defragment"]
    assert [step["action"] for step in done] == actions
    assert done[-1]["description"].startswith(f"Defragment m{leader}")
    assert all(status.db_size < 3_000_000 for status in statuses(etcd))
    assert len(etcd.etcdctl(0, "get", "churn", "--print-value-only").stdout) == 10**6 + 1
    again = change(etcd, "defrag", "--compact")["completed"]
    assert [step["action"] for step in again] == ["compact"]
    assert change(etcd, "defrag")["message"].startswith("Nothing to do")


def test_one_command_leads_from_nospace_to_writes_even_with_a_member_dead(small):
    assert not small.churn(30)
    small.kill(2)
    wait_for("a leader", lambda: small.etcdctl(0, "member", "list").returncode == 0)
    assert alarms(small) == {"NOSPACE"}
    result = change(small, "defrag", "--compact")
    assert any("nobody else runs this" in warning for warning in result["warnings"])
    assert alarms(small) == set()
    assert small.churn(2)


def test_live_data_that_fills_the_quota_is_not_called_cured(etcd):
    for number in range(20):
        etcd.client("grpc", 0).put(f"key-{number}", "x" * 10**6)
    for number in range(3):
        etcd.kill(number)
        etcd.start(number, range(3), f"--quota-backend-bytes={QUOTA}")
    for number in range(3):
        wait_for("etcd", lambda n=number: etcd.etcdctl(n, "member", "list").returncode == 0)
    assert not etcd.churn(1)
    assert "NOSPACE is back" in change(etcd, "defrag", "--compact", code=1)["message"]
    assert etcd.etcdctl(0, "del", "--prefix", "key-").returncode == 0
    change(etcd, "defrag", "--compact")
    assert etcd.churn(2)


def test_a_dead_member_stops_a_defrag_before_it_begins(etcd):
    etcd.churn(6)
    etcd.kill(2)
    etcd.wait_until_healthy(0, 1)
    refused = change(etcd, "defrag", "--compact", code=3)
    guards = [guard["id"] for guard in refused["guards"] if guard["verdict"] == "refused"]
    assert guards == ["quorum", "unhealthy-member"]


def test_only_an_alarm_whose_cause_is_gone_is_disarmed(etcd):
    etcd.raise_alarm("NOSPACE", 0xDEAD)
    etcd.raise_alarm("CORRUPT", 0xDEAD)
    change(etcd, "defrag", "--compact", code=3)
    change(etcd, "alarm", "disarm")
    assert alarms(etcd) == set()
    etcd.raise_alarm("CORRUPT", statuses(etcd)[1].member_id)
    assert "replace m1 --in-place" in change(etcd, "alarm", "disarm", code=3)["message"]
    assert alarms(etcd) == {"CORRUPT"}


def test_under_corrupt_no_member_is_removed_for_a_request_that_would_be_refused(etcd):
    add = ("member", "add", "m3", "--learner", f"--peer-urls={etcd.url(3, peer=True)}")
    wait_for("a learner", lambda: etcd.etcdctl(0, *add).returncode == 0)
    etcd.raise_alarm("CORRUPT", statuses(etcd)[1].member_id)
    before = etcd.etcdctl(0, "member", "list").stdout
    refused = change(etcd, "replace", "m1", "--no-snapshot", code=3)
    assert [g["id"] for g in refused["guards"] if g["verdict"] == "refused"] == ["pending-learner"]
    assert (etcd.etcdctl(0, "member", "list").stdout, alarms(etcd)) == (before, {"CORRUPT"})
    assert "judged only after" in str(change(etcd, "remove", "m1", "--no-snapshot", "--dry-run"))


def test_the_removal_of_an_unrelated_dead_member_does_not_disarm_corrupt(etcd):
    etcd.raise_alarm("CORRUPT", statuses(etcd)[1].member_id)
    etcd.kill(2)
    wait_for("a leader", lambda: etcd.client("grpc", 0).status().leader)
    refused = change(etcd, "remove", "m2", "--no-snapshot", code=3)
    assert "alarm" in [g["id"] for g in refused["guards"] if g["verdict"] == "refused"]
    assert alarms(etcd) == {"CORRUPT"}
