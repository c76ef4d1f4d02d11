"""A node that was tuned by hand, and the node that takes its place."""

import re

import pytest
import yaml

from tests.cluster.likeness import portrait
from tests.lab.shell import wait_for
from tests.lab.tuning import MANIFESTS, tune
from tests.lab.witness import witness

ZONE = "topology.kubernetes.io/zone"


@pytest.mark.every_release
def test_a_replacement_is_like_the_tuned_node(desk):
    lab, plain = desk.lab, portrait(desk.lab, "cp3")
    tune(lab, "cp3")
    old = portrait(lab, "cp3")
    assert len(old - plain) > 15
    with witness(lab) as testimony:
        done = desk.change("replace", "cp3", "--with", "cp4", "-o", "json")
    assert (testimony.failed, testimony.lost) == ([], [])
    assert portrait(lab, "cp4") == old
    desk.assert_control_plane("cp1", "cp2", "cp4")
    desk.assert_erased("cp3")
    assert "kubelet --node-ip=10.77.0.14" in [each["setting"] for each in done.json["settings"]]

    keeper, path = re.search(r"settings are kept in (\w+):(\S+)", done.json["message"]).groups()
    kept = lab[keeper].sh(f"tar -tf {path}").split()
    assert {"etc/default/kubelet", f"{MANIFESTS[1:]}/kube-apiserver.yaml"} < set(kept)
    text = lab[keeper].sh(f"tar -xOf {path}")
    assert "--max-pods=150" in text
    assert not re.search("PRIVATE KEY|client-key-data", text)


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_tuned_node_is_rebuilt_as_it_was_by_a_run_that_is_killed_after_the_reset(desk):
    tune(desk.lab, "cp3")
    old = portrait(desk.lab, "cp3")
    rebuild = ("replace", "cp3", "--in-place", "--accept", "no-fault-tolerance")
    with desk.started(*rebuild, *desk.ssh) as running:
        running.until(r"\] Delete Node")
    desk.change(*rebuild)
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert portrait(desk.lab, "cp3") == old


@pytest.mark.slow
@pytest.mark.lab(spares=2)
def test_a_dead_node_and_its_peers_pass_on_what_they_show(desk):
    lab = desk.lab
    for name in ("cp1", "cp2", "cp3"):
        tune(lab, name)
    old = portrait(lab, "cp3")
    lab["cp1"].sh("sed -i s/GOGC=80/GOGC=70/ /etc/systemd/system/kubelet.service.d/30-gc.conf")
    lab.kubectl("label", "node", "cp3", f"{ZONE}=c")
    lab["cp3"].power_off()
    desk.wait_for_balancer()
    refused = desk.refusals("replace", "cp3", "--with", "cp4")
    assert (refused.refusals, "--zone c" in refused.err) == ({"config-drift"}, True)
    done = desk.change("replace", "cp3", "--with", "cp4", "--zone", "c")
    assert "30-gc.conf: the nodes do not agree" in done.err
    desk.assert_control_plane("cp1", "cp2", "cp4")
    differences = portrait(lab, "cp4") ^ old
    assert {line for line in differences if not re.search("GOGC|30-gc", line)} == {f"Node {ZONE}=c"}

    desk.change("add", "cp5", "--zone", "c")
    assert portrait(lab, "cp5") == portrait(lab, "cp4")


@pytest.mark.slow
def test_a_data_folder_that_was_moved_by_hand_is_the_new_nodes_too(desk):
    lab = desk.lab
    move = (
        "mkdir /srv/etcd; cp -a /var/lib/etcd/member /srv/etcd/; "
        f"sed -i 's,path: /var/lib/etcd,path: /srv/etcd,' {MANIFESTS}/etcd.yaml"
    )
    desk.with_etcd_stopped("cp3", move)
    desk.wait_for_member("cp3")
    lab.wait_until_serving("cp3")
    lab["cp4"].write("/var/lib/etcd/member/snap/db", "of no use to this node")
    desk.change("replace", "cp3", "--with", "cp4")
    desk.assert_control_plane("cp1", "cp2", "cp4")
    assert lab["cp4"].has("/srv/etcd/member/wal")
    assert lab["cp4"].sh("cat /var/lib/etcd/member/snap/db") == "of no use to this node"
    assert not lab["cp3"].has("/srv/etcd/member")


@pytest.mark.slow
def test_a_join_that_the_operator_runs_cannot_bring_settings(desk):
    tune(desk.lab, "cp3")
    refused = desk.refusals("replace", "cp3")
    assert refused.refusals == {"config-drift"}
    assert "--quota-backend-bytes" in refused.err


@pytest.mark.slow
@pytest.mark.lab(nodes=1, custom=True)
def test_encryption_that_only_the_manifests_know_of_cannot_be_accepted_away(desk):
    config = yaml.safe_load(desk.config_map("kubeadm-config")["ClusterConfiguration"])
    with desk.kubeadm_config(apiServer=config["apiServer"] | {"extraArgs": None}):
        refused = desk.refusals("add", "--accept", "config-drift")
    assert refused.refusals == {"config-drift"}
    assert "--encryption-provider-config" in refused.err


@pytest.mark.slow
def test_the_flag_that_killed_a_node_can_be_left_out_of_its_replacement(desk):
    lab, bad = desk.lab, "--no-such-flag"
    lab["cp3"].sh(f"sed -i 's/^    - etcd$/&\\n    - {bad}/' {MANIFESTS}/etcd.yaml")
    wait_for("etcd to stop", lambda: not lab["cp3"].runs("etcd"))
    replace = ("replace", "cp3", "--with", "cp4")
    assert "--without-setting" in desk.change(*replace, "--timeout", "40s", code=1).err
    desk.change(*replace, f"--without-setting={bad}")
    desk.assert_control_plane("cp1", "cp2", "cp4")
