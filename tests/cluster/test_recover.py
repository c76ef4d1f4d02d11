"""recover."""

import itertools
import threading

import pytest

from tests.lab.shell import in_parallel, wait_for

RECOVER = ("recover", "--from", "cp1", "--accept", "data-loss")
UNFENCED = ("--accept", "unfenced")
ASIDE = "/var/lib/etcd/kubectl-etcd"


def printed_commands(outcome):
    return [line.strip() for line in outcome.out.splitlines() if line.startswith("  kubectl etcd")]


def cut_the_power_under_load(desk):
    """Returns the keys whose writes cp1, which leads, has acknowledged."""
    acknowledged, numbers = [], itertools.count()

    def write():
        put = ("put", key := f"/ledger/{next(numbers)}", "x", "--command-timeout=2s")
        if is_taken := not desk.lab.etcdctl("cp1", *put, check=False).returncode:
            acknowledged.append(key)
        return is_taken

    writers = [threading.Thread(target=lambda: all(iter(write, False))) for _ in range(4)]
    desk.make_leader("cp1")
    for writer in writers:
        writer.start()
    wait_for("some writes", lambda: len(acknowledged) > 30)
    desk.lab["cp1"].sh("systemctl stop kubelet; pkill -KILL -x etcd")
    in_parallel(lambda host: desk.lab[host].power_off(), ("cp1", "cp2", "cp3"))
    for writer in writers:
        writer.join()
    return set(acknowledged)


@pytest.mark.every_release
def test_a_rebooted_survivor_keeps_every_write_and_the_cluster_grows_back(desk):
    lab = desk.lab
    assert desk.refusals(*RECOVER, *UNFENCED).refusals == {"has-quorum"}
    highest, acknowledged = desk.revision(), cut_the_power_under_load(desk)
    lab.power_on("cp1")
    wait_for("etcd", lambda: lab["cp1"].runs("etcd"))
    assert desk.change(*RECOVER[:3], code=3).refusals == {"data-loss", "unfenced"}

    # The address space of a Raspberry Pi, for the etcd that runs on the copy.
    narrow = f'#!/bin/sh\nulimit -v {2**39 // 1024}; touch /root/narrow; exec /usr/bin/unshare "$@"'
    lab["cp1"].write("/usr/local/sbin/unshare", narrow)
    lab["cp1"].sh("chmod +x /usr/local/sbin/unshare")
    done = desk.change(*RECOVER, *UNFENCED)
    assert lab["cp1"].has("/root/narrow")
    lab.kubectl("create", "configmap", "recovered")
    kept = lab.etcdctl("cp1", "get", "--prefix", "/ledger/", "--keys-only").stdout.split()
    assert acknowledged <= set(kept)
    assert desk.revision() > highest + 10**9
    assert list(desk.members()) == ["cp1"]
    assert lab["cp1"].sh(f"ls {ASIDE}/before-*/member") == "snap\nwal\n"
    assert "Nothing to do" in desk.change(*RECOVER, *UNFENCED).out

    lab.reinstall("cp5")
    for command, host in zip(printed_commands(done), ("cp4", "cp5"), strict=True):
        desk.run_printed(command, HOST=host)
    desk.assert_control_plane("cp1", "cp4", "cp5")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_members_that_can_be_reached_are_ranked_and_fenced_and_a_killed_run_is_continued(desk):
    lab = desk.lab
    desk.make_leader("cp2")
    desk.stop_etcd("cp1")
    lab.etcdctl("cp2", "put", "/missed-by-cp1", "x")
    for host in ("cp3", "cp2"):
        desk.stop_etcd(host)
    for host in ("cp1", "cp2", "cp3"):
        lab[host].sh("systemctl stop kubelet; mv /root/etcd.yaml /etc/kubernetes/manifests/")
    lab["cp1"].sh("systemctl start kubelet")
    wait_for("etcd on cp1", lambda: lab["cp1"].runs("etcd"))
    planned = desk.change(*RECOVER, "--dry-run").out
    assert "cp1 is not the freshest" in planned
    assert "Restart etcd on cp2 or cp3 instead" in planned

    with desk.started(*RECOVER, *desk.ssh) as running:
        running.until(r"\] Make a cluster of one")
    wait_for("the rollback", lambda: lab["cp1"].runs("etcd") and not lab["cp1"].has(ASIDE))
    for step in ("Set the old data aside", "Wait until the API serves"):
        with desk.started(*RECOVER, *desk.ssh) as running:
            running.until(rf"\] {step}")
    done = desk.change(*RECOVER)

    for host in ("cp2", "cp3"):
        lab[host].power_off()
        lab.power_on(host)
        assert lab[host].sh("ls /etc/kubernetes/manifests") == ""
    assert len(printed_commands(done)) == 2
    for command in printed_commands(done):
        desk.run_printed(command)
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert lab["cp2"].sh(f"grep -rlaF /missed-by-cp1 {ASIDE}/before-*/member")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_two_dead_nodes_that_come_back_are_seen_as_a_rival_and_can_be_retired(desk):
    lab = desk.lab
    for host in ("cp2", "cp3"):
        lab[host].power_off()
    # On the survivor itself, with no flag for access.
    desk.etcd_on("cp1", *RECOVER, *UNFENCED, "--yes")
    desk.wait_for_balancer()
    lab.kubectl("create", "configmap", "recovered")
    recovered = f"{desk.etcdctl('member', 'list')['header']['cluster_id']:x}"
    in_parallel(lab.power_on, ("cp2", "cp3"))
    desk.wait_for_member("cp2")
    for way in (
        desk.ssh,
        (*desk.pki, "--endpoints", lab["cp1"].address, "--kubeconfig", lab.kubeconfig),
    ):
        status = desk.status(*way)
        assert status["clusterID"] == recovered
        assert [other["answersAt"] for other in status["otherClusters"]] == [
            [lab["cp2"].address, lab["cp3"].address]
        ]
    (finding,) = (f for f in status["findings"] if f["id"] == "split-brain")
    assert desk.refusals(*RECOVER[:2], "cp2", *RECOVER[3:]).refusals == {"has-quorum"}
    for command in finding["fix"].splitlines():
        desk.run_printed(command)
    desk.assert_control_plane("cp1")
    assert "recovered" in desk.config_maps()
    assert lab["cp3"].sh("ls /var/lib/kubectl-etcd/etcd-*/snap | grep -x db")
