"""defrag, a full database, and CORRUPT."""

import time
from signal import SIGCONT, SIGSTOP

import pytest

from kubectl_etcd.hosts import safety_net
from kubectl_etcd.hosts.pod import PodHost
from tests.hosts.test_hosts import Inline
from tests.lab.shell import wait_for
from tests.lab.witness import witness

pytestmark = [pytest.mark.slow, pytest.mark.lab(spares=0)]
NODES = ("cp1", "cp2", "cp3")
MANIFEST = "/etc/kubernetes/manifests/etcd.yaml"


def sizes(desk):
    return [entry["Status"]["dbSize"] for entry in desk.etcdctl("endpoint", "status", "--cluster")]


def alarms(desk, *flags):
    listed = desk.etcd("alarm", "list", "-o", "json", *flags).json["alarms"]
    return {alarm["alarm"] for alarm in listed}


def test_clients_do_not_feel_a_large_database_being_defragmented(desk):
    desk.load(240, keys=120)
    with witness(desk.lab) as testimony:
        with desk.started("defrag", "--compact", *desk.ssh) as running:
            running.until(r"\] Defragment .* stop its API server")
            wait_for("a stop", lambda: not all(desk.lab[h].runs("kube-apiserver") for h in NODES))
        # Nobody finishes that step, and the host starts its API server again by itself.
        wait_for("its return", lambda: all(desk.lab[h].runs("kube-apiserver") for h in NODES), 200)
        desk.lab.wait_until_serving(*NODES)
        done = desk.change("defrag")
    assert done.err.count("] Defragment") == done.err.count("API server again") > 1
    assert (testimony.failed, testimony.lost) == ([], [])
    assert max(sizes(desk)) < 150 * 10**6
    desk.assert_control_plane(*NODES)


def test_a_member_that_fails_while_an_api_server_stops_ends_the_run(desk):
    desk.load(160, keys=110)
    desk.make_leader("cp3")
    cp1, manifest = desk.lab["cp1"], "/etc/kubernetes/manifests/kube-scheduler.yaml"
    with desk.started("defrag", "--compact", *desk.ssh) as running:
        running.until(r"\] Compact")
        cp1.sh("pkill -STOP -x kube-scheduler")  # which holds the stop up
        wait_for("the stop", lambda: cp1.run("test", "-e", manifest, check=False).returncode)
        desk.lab["cp2"].sh("pkill -STOP -x etcd")
        cp1.sh("pkill -KILL -x kube-scheduler")
        assert running.finish() == 1
    desk.lab["cp2"].sh("pkill -CONT -x etcd")
    assert "cp2 has stopped answering. So cp1 was not defragmented." in running.output
    desk.lab.wait_until_serving(*NODES)
    assert min(sizes(desk)) > 160 * 10**6


@pytest.mark.every_release
def test_one_command_leads_out_of_nospace_by_ssh_and_with_only_a_kubeconfig(desk):
    lab = desk.lab
    for host in NODES:
        quota = "s/^\\( *\\)- --name=.*/&\\n\\1- --quota-backend-bytes=30000000/"
        desk.with_etcd_stopped(host, f"sed -i '{quota}' {MANIFEST}")
        desk.wait_for_member(host)
    lab.wait_until_serving(*NODES)

    assert not desk.load(60, keys=1)
    assert "space exceeded" in lab.kubectl("create", "cm", "full", check=False).stderr
    assert "alarm" in desk.refusals("move-leader").refusals
    with desk.started("defrag", "--compact", *desk.ssh) as running:
        running.until(r"\] Compact")
        running.process.send_signal(SIGSTOP)
        # A holder that has fallen silent loses its lock on the hosts, and then stops.
        done = desk.change("defrag", "--compact")
        running.process.send_signal(SIGCONT)
        assert running.finish() == 1
    assert "Another run has the lock" in done.err
    assert "lost the lock" in running.output
    lab.kubectl("create", "cm", "first")

    assert not desk.load(60, keys=1)
    assert alarms(desk) == {"NOSPACE"}
    desk.etcd("defrag", "--compact", "--yes", "--host-access", "none")
    lab.kubectl("create", "cm", "second")
    assert alarms(desk) == set()
    assert max(sizes(desk)) < 10**7


@pytest.mark.every_release
def test_corrupt_is_left_by_rebuilding_the_member_whose_data_differs(desk):
    lab = desk.lab
    lab.etcdctl("cp3", "put", "/word", "a-value-to-find")
    rot = "sed -i s/a-value-to-find/a-value-to-lose/ /var/lib/etcd/member/snap/db"
    # etcd would otherwise refuse to start, and so be an ordinary dead member.
    desk.with_etcd_stopped("cp3", f"{rot}; sed -i /[cC]orrupt/d {MANIFEST}")
    desk.wait_for_member("cp3")
    desk.make_leader("cp3")
    desk.raise_alarm("CORRUPT", "cp3")
    assert "alarm" in desk.refusals("alarm", "disarm", "--accept", "alarm").refusals
    assert "alarm" in desk.refusals("defrag", "--compact").refusals
    assert "data-mismatch" in desk.refusals("replace", "cp2", "--in-place").refusals

    # What would stop the rest of the change is found while the member is still there.
    lab.reinstall("cp4")
    lab["cp4"].power_off()
    assert "host-access" in desk.refusals("replace", "cp3", "--with", "cp4").refusals
    assert alarms(desk, *desk.pki) == {"CORRUPT"}

    desk.change("replace", desk.members()["cp3"], "--in-place")
    desk.assert_control_plane(*NODES)
    assert alarms(desk, *desk.pki) == set()
    assert "a-value-to-find" in lab.etcdctl("cp3", "get", "/word", "--consistency=s").stdout


def test_an_api_server_stops_though_its_manifest_has_a_copy(desk):
    cp1, folder = desk.lab["cp1"], "/etc/kubernetes/manifests"
    first = cp1.outer_pids("kube-apiserver")
    cp1.sh(f"cd {folder}; for name in kube-*.yaml; do cp $name $name.backup; done")
    wait_for("the copy to run", lambda: cp1.outer_pids("kube-apiserver") not in ([], first), 120)
    desk.lab.wait_until_serving(*NODES)
    desk.load(160, keys=110)
    desk.make_leader("cp3")
    before = cp1.sh(f"ls -A {folder}")
    with desk.started("defrag", "--compact", *desk.ssh) as running:
        running.until(r"\] Defragment cp1.* stop its API server")
        wait_for("the stop", lambda: not cp1.runs("kube-apiserver"), pause=0.05)
        assert cp1.sh(f"ls {folder}") == "etcd.yaml\n"
        assert running.finish() == 0
    assert cp1.sh(f"ls -A {folder}") == before
    desk.assert_control_plane(*NODES)


def test_a_safety_net_waits_for_as_long_as_the_plugin_is_at_work(desk):
    cp1, delay = desk.lab["cp1"], 2 * safety_net.RENEW_SECONDS
    host = PodHost("cp1", cp1.command())
    safety_net.arm(host, delay, Inline("touch /root/fired"))
    with safety_net.held_off(host):
        time.sleep(delay + 5)
        assert not cp1.has("/root/fired")
    wait_for("the net", lambda: cp1.has("/root/fired"), 2 * delay)
    assert not safety_net.disarm(host)
