"""Clusters that take no new node as they are, and the repairs that the plugin names."""

import pytest
import yaml

from tests.lab.network import ENDPOINT
from tests.lab.shell import run, wait_for
from tests.lab.witness import witness

pytestmark = pytest.mark.slow


@pytest.mark.every_release
@pytest.mark.lab(nodes=1, has_endpoint=False)
def test_a_cluster_without_an_endpoint_gets_one_and_outlives_its_first_node(desk):
    lab = desk.lab
    desk.add_worker("cp8")
    desk.add_worker("cp9")
    lab["cp1"].write("/root/own.yaml", desk.config_map("kubeadm-config")["ClusterConfiguration"])
    lab["cp1"].sh("kubeadm init phase addon kube-proxy --config /root/own.yaml")
    refused = desk.refusals("add", "cp2")
    assert refused.refusals == {"no-endpoint"}
    assert "kubectl etcd set-endpoint HOST:PORT" in refused.err

    with witness(lab) as testimony:
        with desk.started("set-endpoint", ENDPOINT, *desk.ssh) as running:
            running.until("cp8: kubelet.conf")
        done = desk.etcd("set-endpoint", ENDPOINT, "--yes")  # the rest with only a kubeconfig
    assert (testimony.failed, testimony.lost) == ([], [])
    run(*lab.desk_command("sh", "-c", done.out.splitlines()[-1]))
    assert "Nothing to do" in desk.change("set-endpoint", ENDPOINT).out
    config = yaml.safe_load(desk.config_map("kubeadm-config")["ClusterConfiguration"])
    assert config["controlPlaneEndpoint"] == ENDPOINT
    for text in (
        desk.config_map("kube-proxy")["kubeconfig.conf"],
        desk.config_map("cluster-info", "kube-public")["kubeconfig"],
        *(lab[worker].sh("cat /etc/kubernetes/kubelet.conf") for worker in desk.workers),
        lab["cp1"].sh("cat /etc/kubernetes/super-admin.conf"),
        lab.kubeconfig.read_text(),
    ):
        assert f"server: https://{ENDPOINT}\n" in text
    assert lab.get("daemonset", "kube-proxy", "-n", "kube-system")["metadata"]["generation"] == 2

    desk.change("replace", "cp1", "--with", "cp2", "--accept", "no-fault-tolerance")
    desk.assert_control_plane("cp2")
    for worker in desk.workers:
        assert_heartbeat(lab, worker)


def assert_heartbeat(lab, node):
    def latest():
        return lab.get("lease", node, "-n", "kube-node-lease")["spec"]["renewTime"]

    before = latest()
    assert wait_for(f"{node}'s kubelet", lambda: latest() != before, pause=1)


@pytest.mark.every_release
@pytest.mark.lab(nodes=1)
def test_a_loopback_peer_url_is_repaired_and_a_slow_learner_is_waited_for(desk):
    lab = desk.lab
    lab.etcdctl(
        "cp1", "member", "update", desk.members()["cp1"], "--peer-urls=http://localhost:2380"
    )
    refused = desk.refusals("add", "cp2")
    assert refused.refusals == {"address-mismatch"}
    run(*lab.desk_command("sh", "-c", refused.err.splitlines()[-1]))

    # Longer than --timeout, and on old releases longer than kubeadm's own two minutes.
    assert desk.load(36 if lab.release.is_before_v1beta4 else 14)
    lab.site.switch.throttle("cp2", "2mbit")
    # etcd 3.5 sends its first entries again until they are confirmed. The copies take 45 s here.
    timeout = "90s" if lab.release.is_before_v1beta4 else "40s"
    with desk.started("add", "cp2", "--timeout", timeout, *desk.ssh) as running:
        running.finish()
    assert sorted(desk.members()) == ["cp1", "cp2"]
    assert running.output.count("catching up: ") > 2
    assert ("going on without it" in running.output) == lab.release.is_before_v1beta4
    # Its API server has crashed for want of etcd meanwhile, and may back off for longer than 40 s.
    desk.change("add", "cp2")
    desk.assert_control_plane("cp1", "cp2")
