"""Several nodes in one command, and the load balancer in front of them."""

import re

import pytest

from tests.lab import kube_vip
from tests.lab.interregnum import interregna
from tests.lab.shell import PROJECT, in_parallel, run, wait_for
from tests.lab.witness import witness

pytestmark = pytest.mark.slow
OLD, NEW = ["cp1", "cp2", "cp3"], ["cp4", "cp5", "cp6"]


def term(desk):
    return desk.etcdctl("member", "list")["header"]["raft_term"]


@pytest.mark.xdist_group("six hosts")
@pytest.mark.lab(spares=3)
def test_the_task_page_rotates_three_nodes_under_load(desk):
    """Runs every `sh` block of the page, in order, in one folder."""
    lab, page = desk.lab, (PROJECT / "docs/replace-every-node.md").read_text()
    # Long enough that the plugin looks at a budget which its own last drain has used up.
    desk.run_service("shop", replicas=3, seconds_to_start=40)
    desk.make_leader("cp2")
    folder, before = lab.site.state / "work", term(desk)
    folder.mkdir()
    (folder / "ssh_config").write_text(lab.ssh_config.read_text())
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", page)
    assert any("cp1=cp4 cp2=cp5 cp3=cp6" in block for block in blocks)
    with witness(lab) as testimony, interregna(lab, OLD) as gaps:
        for block in blocks:
            # A terminal, on which the operator answers yes.
            typed = lab.desk_command("script", "-qefc", block, "/dev/null", plugin=desk.plugin)
            print(run(*typed, cwd=folder, stdin="y\n", env={"SHELL": "/bin/sh"}).stdout)
    desk.assert_control_plane(*NEW)
    for host in OLD:
        desk.assert_erased(host)
    assert term(desk) == before + 1
    assert testimony.lost == []
    assert len(testimony.failed) <= 2
    assert len(gaps) >= 2
    assert max(gaps) < 3
    desk.wait_for_service("shop")


@pytest.mark.lab(nodes=1, spares=2)
def test_one_node_grows_to_three_once_every_host_is_fit_and_no_request_fails(desk):
    lab, hosts = desk.lab, ("cp2", "ops@10.77.0.13")
    # A second network, which has the default route and leads nowhere.
    lab["cp2"].sh(
        "ip link add eth1 type veth peer name void; ip addr add 192.168.9.2/24 dev eth1;"
        "ip link set eth1 up; ip link set void up; ip route replace default via 192.168.9.1"
    )
    lab["cp3"].sh("sysctl -w net.ipv4.ip_forward=0")
    said = desk.change("add", *hosts, code=3).err
    assert "cp3 fails the checks before a join" in said
    assert "ip_forward" in said
    desk.assert_control_plane("cp1")
    desk.assert_erased("cp2")

    lab["cp3"].sh("sysctl -w net.ipv4.ip_forward=1")
    lab.site.switch.set_backend("cp3", enabled=False)
    with witness(lab) as testimony:
        said = desk.change("add", *hosts).err
    assert (testimony.failed, testimony.lost) == ([], [])
    assert "Warning: cp3 (10.77.0.13) did not answer through 10.77.0.1:6443" in said
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert desk.nodes()["cp2"]["status"]["addresses"][0]["address"] == "10.77.0.12"


@pytest.mark.xdist_group("six hosts")
@pytest.mark.lab(spares=3)
def test_six_members_go_down_to_three_behind_a_balancer_and_a_hook(desk):
    lab, switch = desk.lab, desk.lab.site.switch
    for host in NEW:
        switch.set_backend(host, enabled=False)
        lab.join(host, "cp1")
    lab.kubectl("label", "node", "cp1", "team=core")
    desk.make_leader("cp1")
    rotate, before = ("replace", "cp1=cp4", "cp2=cp5", "cp3=cp6"), term(desk)

    said = desk.change(*rotate, "--hook", "echo no such pool; exit 7", code=1).err
    assert "hook: no such pool" in said
    assert "exit status 7" in said
    assert len(desk.members()) == 6

    log = lab.site.state / "hook.log"
    hook = f"echo $KUBECTL_ETCD_EVENT $KUBECTL_ETCD_NODE $KUBECTL_ETCD_ADDRESS >>{log}"
    with (
        witness(lab) as testimony,
        desk.started(*rotate, "--hook", hook, *desk.ssh) as running,
    ):
        assert "10.77.0.14:6443" in running.until("to the load balancer")
        assert all(lab[host].runs("kube-apiserver") for host in OLD)
        for host in NEW:
            switch.set_backend(host, enabled=True)
        assert running.finish() == 0
    assert (testimony.failed, testimony.lost) == ([], [])
    desk.assert_control_plane(*NEW)
    assert term(desk) == before + 1
    assert desk.nodes()["cp4"]["metadata"]["labels"]["team"] == "core"
    assert log.read_text().splitlines() == [
        f"{event} cp{number} 10.77.0.1{number}"
        for old in (2, 3, 1)
        for event, number in (("joined", old + 3), ("retiring", old))
    ]


@pytest.mark.lab(nodes=2)
def test_the_floating_address_moves_away_first(desk):
    lab, endpoint = desk.lab, f"{kube_vip.ADDRESS}:6443"
    in_parallel(kube_vip.install, [lab["cp1"], lab["cp2"]])
    kube_vip.load_image(lab["cp3"])
    holder = wait_for(
        "kube-vip", lambda: next((h for h in OLD[:2] if kube_vip.holds_address(lab[h])), None)
    )
    desk.change("set-endpoint", endpoint)
    lab.kubectl("config", "set-cluster", "lab", "--server", f"https://{endpoint}")
    holder = next(host for host in OLD[:2] if kube_vip.holds_address(lab[host]))
    stayer = next(host for host in OLD[:2] if host != holder)
    with witness(lab) as testimony:
        done = desk.change("replace", holder, "--with", "cp3", "--accept", "no-fault-tolerance")
    assert f"Move {kube_vip.ADDRESS} away" in done.err
    assert testimony.lost == []
    desk.assert_control_plane(stayer, "cp3")
    desk.assert_erased(holder)
    assert not kube_vip.holds_address(lab[holder])
    assert lab["cp3"].runs("kube-vip")


@pytest.mark.lab(nodes=2, spares=0)
def test_a_host_starts_its_api_server_again_when_the_stop_has_cut_the_plugin_off(desk):
    """The standby never takes over, and the only way to the host is through the API."""
    lab = desk.lab
    desk.make_leader("cp1")
    lab.site.switch.set_backend("cp1", enabled=False)
    remove = ("remove", "cp2", "--accept=no-fault-tolerance,load-balancer", "--host-access=pod")
    with desk.started(*remove) as running:
        running.until("starts its pods again by itself")
        assert running.finish() == 1
    assert not lab["cp2"].runs("kube-apiserver")
    is_back = lambda: lab.kubectl("get", "--raw", "/readyz", check=False).returncode == 0  # noqa: E731
    wait_for("the safety net", is_back, seconds=200, pause=2)
    desk.etcd("abort", "--yes")
    desk.assert_control_plane("cp1", "cp2")
