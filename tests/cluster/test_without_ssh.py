"""Hosts reached through pods, with nothing but a kubeconfig."""

import pytest

from tests.cluster.test_replace import with_documented_rbac
from tests.lab.witness import witness

BY_POD = ("--host-access", "pod")
KUBELET_CONF = "/etc/kubernetes/kubelet.conf"


@pytest.mark.slow
@pytest.mark.every_release
def test_a_node_is_replaced_and_nothing_is_left_behind(desk):
    lab, operator = desk.lab, with_documented_rbac(desk)
    desk.make_leader("cp1")
    for host in ("cp1", "cp2", "cp3"):
        lab[host].sh("systemctl stop sshd")
    with witness(lab) as testimony, desk.started("replace", "cp3", *BY_POD, *operator) as running:
        lab["cp4"].sh(running.until("kubeadm join"))
        assert running.finish() == 0
    assert (testimony.failed, testimony.lost) == ([], [])
    assert "Warning" not in running.output
    desk.assert_control_plane("cp1", "cp2", "cp4")
    desk.assert_erased("cp3")
    assert not any(map(lab["cp3"].has, ("/run/kubectl-etcd", "/var/lib/kubectl-etcd")))
    assert len(lab["cp2"].sh("ls /var/lib/kubectl-etcd/snapshots").split()) == 1
    events = lab.get("events", "-A")["items"]
    assert [event for event in events if event["reason"] == "Pulling"] == []


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_removal_that_was_killed_is_aborted_or_continued(desk):
    lab, remove = desk.lab, ("remove", "cp3", "--accept", "no-fault-tolerance", *BY_POD)
    desk.make_leader("cp1")
    before = lab["cp3"].sh(f"cat {KUBELET_CONF}")
    with desk.started(*remove) as running:
        running.until(r"\] Stop")
        running.until("done in")
    desk.etcd("abort", "--yes", *BY_POD)
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert lab["cp3"].sh(f"cat {KUBELET_CONF}") == before

    with desk.started(*remove) as running:
        running.until(r"\] Remove")
        running.until("done in")
    desk.etcd(*remove, "--yes")
    desk.assert_control_plane("cp1", "cp2")
    desk.assert_erased("cp3")
