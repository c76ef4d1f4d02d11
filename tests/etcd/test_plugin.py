"""The command line on a bare etcd, with no Kubernetes at all."""

import json

from tests.cli.plugin import run_plugin


def test_status_finds_every_member_from_one_and_moves_the_leader(etcd):
    flags = ("--pki-dir", etcd.pki, "--endpoints", etcd.url(0), "--host-access", "none")

    def status():
        return json.loads(run_plugin("status", "-o", "json", *flags).stdout)

    follower = next(m for m in status()["members"] if m["role"] == "follower")
    assert status()["quorum"]["healthy"] == 3
    assert run_plugin("move-leader", follower["name"], "--yes", *flags).returncode == 0
    assert status()["leader"] == follower["id"]
    refused = run_plugin("remove", follower["name"], "--yes", *flags)
    assert (refused.returncode, "Refused (api-unavailable)" in refused.stderr) == (3, True)


def test_a_record_from_a_later_release_blocks_changes_and_is_left_alone(etcd):
    flags = ("--pki-dir", etcd.pki, "--endpoints", etcd.url(0), "--host-access", "none")
    etcd.etcdctl(0, "put", "/kubectl-etcd/operations/x", '{"format": 99}')
    refused = run_plugin("move-leader", "--yes", *flags)
    assert (refused.returncode, "format 99" in refused.stderr) == (3, True)
    assert "99" in etcd.etcdctl(0, "get", "/kubectl-etcd/operations/x").stdout
