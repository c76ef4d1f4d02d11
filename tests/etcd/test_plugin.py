"""The command line on a bare etcd, with no Kubernetes at all."""

import json

from tests.cli.plugin import run_plugin


def test_status_finds_every_member_from_one_and_moves_the_leader(etcd):

    def status():
        return json.loads(run_plugin("status", "-o", "json", *etcd.flags).stdout)

    follower = next(m for m in status()["members"] if m["role"] == "follower")
    assert status()["quorum"]["healthy"] == 3
    assert run_plugin("move-leader", follower["name"], "--yes", *etcd.flags).returncode == 0
    assert status()["leader"] == follower["id"]
    refused = run_plugin("remove", follower["name"], "--yes", *etcd.flags)
    assert (refused.returncode, "Refused (api-unavailable)" in refused.stderr) == (3, True)


def test_a_record_from_a_later_release_blocks_changes_and_is_left_alone(etcd):
    etcd.etcdctl(0, "put", "/kubectl-etcd/operations/x", '{"format": 99}')
    refused = run_plugin("move-leader", "--yes", *etcd.flags)
    assert (refused.returncode, "format 99" in refused.stderr) == (3, True)
    assert "99" in etcd.etcdctl(0, "get", "/kubectl-etcd/operations/x").stdout


def check(etcd, code):
    done = run_plugin("check", "-o", "json", *etcd.flags)
    assert done.returncode == code
    return json.loads(done.stdout)["findings"]


def with_flags(etcd, command):
    return " ".join((command, *map(str, etcd.flags)))


def test_check_names_the_member_whose_data_has_rotted(etcd):
    etcd.etcdctl(2, "put", "word", "a-value-to-find")
    assert "data-mismatch" not in [finding["id"] for finding in check(etcd, 0)]
    etcd.processes[2].terminate()
    etcd.processes[2].wait()
    database = etcd.folder / "m2/member/snap/db"
    database.write_bytes(database.read_bytes().replace(b"a-value-to-find", b"a-value-to-lose"))
    etcd.start(2, range(3))
    etcd.wait_until_healthy(2)
    (finding,) = (f for f in check(etcd, 3) if f["severity"] == "error")
    assert (finding["id"], finding["fix"]) == (
        "data-mismatch",
        with_flags(etcd, "kubectl etcd replace m2 --in-place"),
    )


def test_check_shows_each_alarm_and_never_offers_to_disarm_corrupt_in_passing(etcd):
    etcd.raise_alarm("NOSPACE", 0xDEAD)
    (finding,) = (f for f in check(etcd, 3) if f["id"] == "alarm")
    assert "the former member dead has raised NOSPACE" in finding["message"]
    assert "of its 2.1 GB quota" in finding["message"]
    etcd.raise_alarm("CORRUPT", etcd.client("grpc", 1).status().member_id)
    corrupt, full = (f for f in check(etcd, 3) if f["id"] == "alarm")
    assert corrupt["message"].startswith("m1 has raised CORRUPT")
    assert corrupt["fix"] == with_flags(etcd, "kubectl etcd replace m1 --in-place")
    assert "Fix CORRUPT first" in full["message"]
