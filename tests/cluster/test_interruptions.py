"""A change that is cut short continues, or is dropped, from any later run."""

import pytest

from kubectl_etcd.hosts.host import Host
from kubectl_etcd.node.pause import paused
from tests.lab.shell import wait_for
from tests.lab.witness import witness

REPLACE = ("replace", "cp3", "--with", "cp4")
BLOCK_PEERS = "for way in INPUT OUTPUT; do iptables -{} $way -p tcp --dport 2380 -j DROP; done"


def kill_at(desk, pattern, *words):
    with desk.started(*words, *desk.ssh) as running:
        running.until(pattern)


def test_a_killed_run_is_shown_and_continued(desk):
    with witness(desk.lab) as testimony:
        kill_at(desk, "kubeadm: ", *REPLACE)
        status = desk.status()
        assert [o["command"] for o in status["operations"]] == ["kubectl etcd " + " ".join(REPLACE)]
        assert [member["node"] for member in status["members"]][:3] == ["cp1", "cp2", "cp3"]
        desk.change(*REPLACE, *desk.pki)
    assert (testimony.failed, testimony.lost) == ([], [])
    desk.assert_control_plane("cp1", "cp2", "cp4")
    desk.assert_erased("cp3")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_rebuild_survives_a_kill_in_each_of_its_stages(desk):
    rebuild = ("replace", "cp1", "--in-place", "--accept", "no-fault-tolerance")
    desk.make_leader("cp1")
    with witness(desk.lab, clients=2) as testimony:
        for pattern in (r"\] Stop", r"\] Reset", "copied from", "waiting for its API|mark-control"):
            kill_at(desk, pattern, *rebuild)
        desk.change(*rebuild)
    assert testimony.lost == []
    desk.assert_control_plane("cp2", "cp3", "cp1")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_abort_restarts_and_uncordons_a_node_whose_member_remains(desk):
    desk.make_leader("cp1")
    with desk.started("remove", "cp3", "--accept", "no-fault-tolerance", *desk.ssh) as running:
        running.until(r"\] Stop")
        running.until("done in")
    assert not desk.lab["cp3"].runs("kube-apiserver")
    assert desk.nodes()["cp3"]["spec"]["unschedulable"]
    desk.change("abort")
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert "Nothing to do" in desk.change("abort").out


@pytest.mark.slow
def test_a_join_that_hangs_is_aborted_and_one_that_fails_is_undone(desk):
    spare = desk.lab["cp4"]

    def block_once_examined(running):
        running.until("copied from")
        spare.sh(BLOCK_PEERS.format("A"))

    with desk.started("add", "cp4", *desk.ssh) as running:
        block_once_examined(running)
        running.until("kubeadm: (etcd|kubelet-start)")
    assert len(desk.members()) == 4
    desk.change("abort")
    desk.assert_control_plane("cp1", "cp2", "cp3")
    desk.assert_erased("cp4")

    spare.sh(BLOCK_PEERS.format("D"))
    with desk.started("add", "cp4", *desk.ssh) as running:
        block_once_examined(running)
        assert running.finish() == 1
    assert "etcd there says: discovery failed" in running.output
    assert "The join was undone" in running.output
    desk.assert_control_plane("cp1", "cp2", "cp3")
    desk.assert_erased("cp4")

    spare.sh(BLOCK_PEERS.format("D"))
    spare.write("/var/lib/etcd/member/snap/db", "old")
    desk.change("add", "cp4", "--accept", "leftovers")
    desk.assert_control_plane("cp1", "cp2", "cp3", "cp4")


@pytest.mark.slow
def test_an_unfinished_join_does_not_block_the_removal_of_a_dead_member(desk):
    desk.make_leader("cp1")
    kill_at(desk, "copied from", "add", "cp4")
    desk.lab["cp3"].power_off()
    assert desk.refusals("add", "cp4").refusals == {"unhealthy-member"}
    desk.change("remove", "cp3")
    desk.change("add", "cp4")
    desk.assert_control_plane("cp1", "cp2", "cp4")


@pytest.mark.slow
@pytest.mark.lab(nodes=1, spares=0)
def test_a_paused_api_server_resumes_although_its_pauser_hangs_or_dies(desk):
    host = LabHost(desk.lab["cp1"])
    is_paused = lambda: "T" in desk.lab["cp1"].sh("ps -o state= -C kube-apiserver")  # noqa: E731
    with paused([host]) as count:
        assert (count, is_paused()) == (1, True)
        wait_for("the watchdog", lambda: not is_paused(), seconds=10)
    with paused([host]):
        desk.lab["cp1"].sh("pkill -KILL -f '^sh -ec .*echo [a]rmed'")
        wait_for("the watchdog", lambda: not is_paused(), seconds=10)


class LabHost(Host):
    def __init__(self, machine):
        self.name, self._machine = machine.name, machine

    def argv(self, script):
        return self._machine.command("sh", "-c", script)
