"""Certificates that have run out, and a member that has become a cluster of its own."""

import pytest

from tests.lab.shell import wait_for
from tests.pki import Pair, issue

pytestmark = [pytest.mark.slow, pytest.mark.lab(spares=0)]
MANIFEST = "/etc/kubernetes/manifests/etcd.yaml"


def test_certificates_warn_before_they_expire_and_never_pass_for_a_dead_member(desk):
    def install(days):
        """etcd reads its certificate anew for each connection."""
        ca = Pair.read(desk.lab.pki / "etcd/ca")
        pair = issue("cp3", ca, ["10.77.0.13", "127.0.0.1"], days)
        desk.lab["cp3"].write("/etc/kubernetes/pki/etcd/server.key", pair.key_pem)
        desk.lab["cp3"].write("/etc/kubernetes/pki/etcd/server.crt", pair.cert_pem)
        return f"{pair.certificate.not_valid_after_utc:%Y-%m-%d}"

    ways = ((), desk.pki, desk.ssh)
    end = install((-300, 10))
    for way in ways:
        assert end in desk.findings(*way)["certificate-expiry"]["message"]
    for days in ((-300, -2), (2, 300)):
        end = install(days)
        for way in ways:
            status = desk.status(*way)
            assert status["members"][2]["health"] == "unknown"
            (finding,) = (f for f in status["findings"] if f["id"] == "tls-failure")
            assert end in finding["message"]
    assert "unhealthy-member" in desk.refusals("remove", "cp3").refusals


def test_a_rival_cluster_blocks_everything_but_its_own_retirement(desk):
    lab = desk.lab
    desk.make_leader("cp1")
    desk.stop_etcd("cp3")
    alone = "s,--initial-cluster=.*,--initial-cluster=cp3=https://10.77.0.13:2380,"
    lab["cp3"].sh(
        f"rm -r /var/lib/etcd/member; sed '{alone}; s,state=existing,state=new,' /root/etcd.yaml"
        f" >/root/new.yaml; mv /root/new.yaml {MANIFEST}"
    )
    # Its API server would answer for an empty cluster, so the balancer is kept from it.
    lab["cp3"].sh("iptables -A INPUT -s 10.77.0.1 -p tcp --dport 6443 -j REJECT")
    wait_for(
        "the rival", lambda: lab.etcdctl("cp3", "put", "own", "write", check=False).returncode == 0
    )
    desk.wait_for_balancer()
    for way in ((), desk.pki):
        status = desk.status(*way)
        assert [other["answersAt"] for other in status["otherClusters"]] == [["10.77.0.13"]]
        assert status["findings"][0]["id"] == "split-brain"
    assert "split-brain" in desk.refusals("remove", "cp2").refusals
    assert desk.refusals("move-leader", "cp2").refusals == {"split-brain"}
    desk.change("remove", "cp3")
    desk.assert_control_plane("cp1", "cp2")
    assert lab["cp3"].sh("ls /var/lib/kubectl-etcd/etcd-*/snap") == "db\n"
