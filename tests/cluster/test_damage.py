"""Certificates that have run out, and a member that has become a cluster of its own."""

import pytest

from tests.lab.shell import wait_for
from tests.pki import Pair, issue

pytestmark = [pytest.mark.slow, pytest.mark.lab(spares=0)]
MANIFEST = "/etc/kubernetes/manifests/etcd.yaml"
SUPER_ADMIN = "/etc/kubernetes/super-admin.conf"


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


def balance(desk, *backends):
    for host in ("cp1", "cp2", "cp3"):
        desk.lab.site.switch.set_backend(host, enabled=host in backends)


def wait_for_empty_cluster(desk, host):
    """Until the API server there serves it, and the balancer has noticed."""
    lab = desk.lab
    wait_for("etcd", lambda: not lab.etcdctl(host, "put", "own", "write", check=False).returncode)
    lab[host].sh("pkill -KILL -x kube-apiserver || true")
    balance(desk, host)
    asked = ("get", "--raw", "/api/v1/nodes", "--request-timeout=2s")
    wait_for("its API", lambda: "Forbidden" in lab.kubectl(*asked, check=False).stderr, pause=1)


def test_a_rival_cluster_blocks_everything_but_its_own_retirement(desk):
    def assert_split(*way):
        status = desk.status(*way)
        assert [other["answersAt"] for other in status["otherClusters"]] == [["10.77.0.13"]]
        assert [member["node"] for member in status["members"]] == ["cp1", "cp2", "cp3"]
        assert status["findings"][0]["id"] == "split-brain"

    lab = desk.lab
    desk.make_leader("cp1")
    desk.stop_etcd("cp3")
    alone = "s,--initial-cluster=.*,--initial-cluster=cp3=https://10.77.0.13:2380,"
    lab["cp3"].sh(
        f"rm -r /var/lib/etcd/member; sed '{alone}; s,state=existing,state=new,' /root/etcd.yaml"
        f" >/root/new.yaml; mv /root/new.yaml {MANIFEST}"
    )
    wait_for_empty_cluster(desk, "cp3")
    # An empty cluster forbids admin.conf everything, and shows super-admin.conf nothing.
    (root := lab.site.state / "root.conf").write_text(lab["cp1"].sh(f"cat {SUPER_ADMIN}"))
    for login in ((), ("--kubeconfig", root)):
        unread = desk.etcd("status", "-o", "json", *login, code=1)
        assert [finding["id"] for finding in unread.json["findings"]] == ["split-brain"]
        assert_split(*login, *desk.pki)
        assert_split(*login, *desk.ssh)

    balance(desk, "cp1", "cp2", "cp3")
    for way in ((), (), (), ("--kubeconfig", root), desk.pki, desk.ssh):
        assert_split(*way)
    assert "split-brain" in desk.check(code=3)
    assert "split-brain" in desk.refusals("remove", "cp2").refusals
    assert desk.refusals("move-leader", "cp2").refusals == {"split-brain"}
    desk.change("remove", "cp3")
    desk.assert_control_plane("cp1", "cp2")
    assert lab["cp3"].sh("ls /var/lib/kubectl-etcd/etcd-*/snap") == "db\n"

    # The first node's manifest names only itself, so it begins anew under the same cluster ID.
    # A leader's heartbeat would crash it, so cp2 gets time to step down.
    desk.with_etcd_stopped("cp1", "rm -r /var/lib/etcd/member; sleep 3")
    wait_for_empty_cluster(desk, "cp1")
    status = desk.status(*desk.ssh)
    assert [other["answersAt"] for other in status["otherClusters"]] == [["10.77.0.12"]]
    assert "may have lost its data" in status["findings"][0]["message"]
    for way in (desk.ssh, desk.pki):
        assert "split-brain" in desk.etcd("defrag", "--yes", *way, code=3).refusals
