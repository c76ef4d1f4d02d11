"""Nodes that are already dead when the operator arrives."""

import pytest

from tests.lab.shell import wait_for
from tests.lab.witness import witness


def health(status):
    return {member["name"]: member["health"] for member in status["members"]}


@pytest.mark.every_release
def test_a_node_that_was_powered_off_and_deleted_is_replaced_with_one_command(desk):
    desk.make_leader("cp1")
    desk.lab["cp3"].power_off()
    # At once, while etcd itself would still take a learner.
    refused = desk.refusals("add", "cp4")
    assert refused.refusals == {"unhealthy-member"}
    assert "kubectl etcd remove cp3" in refused.err
    assert desk.refusals("move-leader", "cp3").refusals == {"unhealthy-member"}
    for way in ((), desk.pki, desk.ssh):
        assert health(desk.status(*way)) == {
            "cp1": "healthy",
            "cp2": "healthy",
            "cp3": "unreachable",
        }

    desk.wait_for_balancer()
    desk.lab.kubectl("delete", "node", "cp3")
    status = desk.status()
    assert status["quorum"]["faultTolerance"] == 0
    assert "member-without-node" in {finding["id"] for finding in status["findings"]}
    with witness(desk.lab, clients=2) as testimony:
        assert "left unerased" in desk.change("replace", "cp3", "--with", "cp4").err
    assert testimony.lost == []
    desk.assert_control_plane("cp1", "cp2", "cp4")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_stopped_member_protects_the_others_and_is_rebuilt_without_acceptance(desk):
    desk.make_leader("cp1")
    desk.run_pod("web", "cp3")
    desk.stop_etcd("cp3")
    risks = ("--accept", "quorum", "--accept", "no-fault-tolerance")
    assert desk.refusals("remove", "cp2", *risks).refusals == {"quorum"}
    desk.change("remove", "cp3", "--dry-run")
    desk.change("replace", "cp3", "--in-place")
    desk.assert_control_plane("cp1", "cp2", "cp3")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_frozen_member_is_removed_once_that_risk_is_accepted(desk):
    desk.make_leader("cp1")
    desk.run_pod("web", "cp3")
    desk.lab["cp3"].sh("pkill -STOP -x etcd")
    desk.change("remove", "cp3", "--accept", "unhealthy-member")
    desk.assert_control_plane("cp1", "cp2")
    desk.assert_erased("cp3")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_budget_does_not_hold_up_a_dead_node_and_a_reinstalled_host_is_a_newcomer(desk):
    desk.make_leader("cp1")
    desk.run_pod("db", "cp3")
    desk.forbid_eviction("db")
    before = desk.members()["cp3"], desk.nodes()["cp3"]["metadata"]["uid"]
    desk.lab.reinstall("cp3")
    assert "replace cp3 --with cp3" in desk.refusals("add", "cp3").err
    desk.change("replace", "cp3", "--with", "cp3")
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert {desk.members()["cp3"], desk.nodes()["cp3"]["metadata"]["uid"]}.isdisjoint(before)
    assert "Nothing to do" in desk.change("replace", "cp3", "--with", "cp3").out


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_new_host_may_take_a_dead_nodes_name_and_never_a_live_ones(desk):
    desk.make_leader("cp1")
    desk.lab.reinstall("cp4", hostname="cp3")
    assert desk.refusals("replace", "cp3", "--with", "cp4").refusals == {"name-taken"}
    desk.lab["cp3"].power_off()
    desk.change("replace", "cp3", "--with", "cp4")
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert desk.status()["members"][2]["peerURLs"] == ["https://10.77.0.14:2380"]


@pytest.mark.slow
@pytest.mark.every_release
@pytest.mark.lab(spares=0)
def test_a_dead_node_is_removed_with_only_a_kubeconfig_and_erased_when_it_returns(desk):
    desk.make_leader("cp3")
    desk.lab["cp3"].power_off()
    desk.wait_for_balancer()
    desk.etcd("remove", "10.77.0.13", "--yes")
    desk.assert_control_plane("cp1", "cp2")
    assert "unerased-host" in desk.check(*desk.pki)
    assert "could not be erased" in desk.change("remove", "cp3").out

    desk.lab.power_on("cp3")
    stray = wait_for("the stray", lambda: desk.findings().get("stray-api-server"), pause=2)
    assert stray["fix"] == "kubectl etcd remove cp3"
    assert "stray-api-server" in desk.findings(*desk.ssh)
    if desk.lab.release.is_before_v1beta4:  # its kubelet uses the endpoint, and so finds the API
        wait_for("its Node", lambda: "cp3" in desk.lab.kubectl("get", "nodes").stdout)
    desk.change("remove", "cp3")
    desk.assert_erased("cp3")
    desk.assert_control_plane("cp1", "cp2")
    assert {"stray-api-server", "unerased-host"}.isdisjoint(desk.check(*desk.ssh))


@pytest.mark.every_release
@pytest.mark.lab(spares=0)
def test_status_answers_without_quorum_even_after_a_reboot(desk):
    def assert_lost(*way):
        status = desk.status(*way)
        assert health(status) == {"cp1": "unhealthy", "cp2": "unreachable", "cp3": "unreachable"}
        assert (status["quorum"]["available"], status["leader"]) == (False, None)
        assert "Restart 1 of cp2 and cp3" in status["findings"][0]["message"]

    desk.lab["cp2"].power_off()
    desk.lab["cp3"].power_off()
    assert_lost(*desk.pki, "--host-access", "none")
    assert_lost(*desk.ssh)
    assert "quorum" in desk.change("remove", "cp3", code=3).refusals

    desk.lab["cp1"].power_off()
    desk.lab.power_on("cp1")
    wait_for("etcd's peer port", lambda: ":2380" in desk.lab["cp1"].sh("ss -ltn"))
    assert_lost(*desk.pki, "--host-access", "none")
    assert_lost(*desk.ssh)
    assert desk.etcd_on("cp1", "status", "-o", "json").json["quorum"]["available"] is False
