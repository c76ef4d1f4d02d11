"""Reports, refusals and bad input. They share one cluster, and each leaves it as it was."""

import contextlib
import json
import os
import pty
import signal
import subprocess

import pytest
import yaml

from tests.cluster.desk import fresh_desk
from tests.lab.shell import run, wait_for
from tests.lab.witness import witness
from tests.pki import Pair, issue, make_pki

pytestmark = pytest.mark.xdist_group("intact")
NODES = ["cp1", "cp2", "cp3"]
LABEL = "node-role.kubernetes.io/control-plane"
REPLACE = ("replace", "cp3", "--with", "cp4")


@pytest.fixture(scope="module")
def shared():
    with fresh_desk() as desk:
        yield desk


@pytest.fixture
def desk(shared):
    before = shared.members()
    yield shared
    assert shared.members() == before
    assert not shared.lab["cp4"].has("/etc/kubernetes/pki/ca.key")
    assert not any(node["spec"].get("unschedulable") for node in shared.nodes().values())


@pytest.fixture
def undo():
    with contextlib.ExitStack() as stack:
        yield stack.callback


@pytest.mark.parametrize("way", ["pod", "pki", "ssh"])
@pytest.mark.every_release
def test_status_agrees_with_etcdctl_by_every_way(desk, way):
    status = desk.status(*{"pod": (), "pki": desk.pki, "ssh": desk.ssh}[way])
    assert {m["node"]: m["id"] for m in status["members"]} == desk.members()
    assert status["leader"] == desk.members()[desk.leader()]
    assert status["clusterID"] == f"{desk.etcdctl('member', 'list')['header']['cluster_id']:x}"
    expected = {"voters": 3, "healthy": 3, "needed": 2, "available": True, "faultTolerance": 1}
    assert status["quorum"] == expected
    assert {(m["health"], m["via"].split()[0]) for m in status["members"]} == {("healthy", way)}
    assert all(m["version"].startswith(desk.lab.release.etcd) for m in status["members"])
    assert status["findings"] == []


@pytest.mark.every_release
def test_status_on_a_node_needs_no_flag(desk):
    members = desk.etcd_on("cp2", "status", "-o", "json").json["members"]
    assert [(m["node"], m["health"], m["via"]) for m in members] == [
        (name, "healthy", "pki") for name in NODES
    ]


def test_status_as_a_table_and_as_yaml(desk):
    header, *rows = desk.etcd("status").out.splitlines()
    assert header.split() == ["NODE", "MEMBER", "ROLE", "HEALTH", "ZONE", "VERSION", "SIZE", "LAG"]
    assert [row.split()[:2] for row in rows[:3]] == [[n, desk.members()[n]] for n in NODES]
    assert "etcd pod 10.77.0.12" in desk.etcd("status", "-o", "wide").out
    assert yaml.safe_load(desk.etcd("status", "-o", "yaml").out)["quorum"]["voters"] == 3


def test_pki_and_ssh_need_no_api(desk):
    dead = desk.kubeconfig(server="https://127.0.0.1:1")
    for way in (desk.pki, desk.ssh):
        status = desk.status(*dead, *way)
        assert status["quorum"]["healthy"] == 3
        assert [finding["id"] for finding in status["findings"]] == ["api-unavailable"]
    assert "--endpoints" in desk.etcd("status", *dead, code=1).err
    next_leader = next(name for name in NODES if name != desk.leader())
    desk.change("move-leader", next_leader, *dead)
    assert desk.leader() == next_leader


def test_a_member_that_only_the_workstation_cannot_reach_is_not_dead(desk, undo):
    rule = "INPUT -s 10.77.0.1 -p tcp -m multiport --dports 2379,2380 -j DROP"
    desk.lab["cp3"].sh(f"iptables -A {rule}")
    undo(desk.lab["cp3"].sh, f"iptables -D {rule}")
    dead = desk.kubeconfig(server="https://127.0.0.1:1")
    alone = desk.status(*dead, *desk.pki, "--host-access", "none")
    assert [m["health"] for m in alone["members"]] == ["healthy", "healthy", "unknown"]
    assert desk.status(*desk.pki)["quorum"]["healthy"] == 3


def test_a_frozen_member_is_slow_by_every_way_and_nobody_is_told_to_replace_it(desk, undo):
    desk.make_leader("cp1")
    undo(wait_for, "cp3", lambda: not desk.findings() and not desk.check(*desk.ssh))
    undo(desk.wait_for_member, "cp3")
    undo(desk.lab["cp3"].sh, "pkill -CONT -x etcd")
    desk.lab["cp3"].sh("pkill -STOP -x etcd")
    for way in ((), desk.pki, desk.ssh):
        status = desk.status(*way)
        assert [m["health"] for m in status["members"]] == ["healthy", "healthy", "slow"]
        assert {finding["fix"].split()[2] for finding in status["findings"]} == {"status"}
    nodes = desk.etcd("check", "-o", "json", *desk.ssh).json["nodes"]
    assert [node["verdict"] for node in nodes] == ["unknown", "unknown", "yes"]
    assert "unhealthy-member" in desk.refusals("remove", "cp3").refusals


def test_a_balancer_without_a_backend_is_named_and_no_node_may_go_down(desk, undo):
    undo(desk.wait_for_balancer)
    for name in NODES:
        undo(desk.lab.site.switch.set_backend, name, enabled=True)
        desk.lab.site.switch.set_backend(name, enabled=False)
    unread = desk.etcd("status", "-o", "json", "--request-timeout=2s", code=1)
    (finding,) = unread.json["findings"]
    assert finding["id"] == "api-unavailable"
    assert "as a load balancer does when no API server behind it is ready" in finding["message"]
    report = desk.etcd("check", "-o", "json", *desk.pki, code=3).json
    assert [(n["verdict"], n["canGoDown"]) for n in report["nodes"]] == [("unknown", False)] * 3


def test_a_node_without_its_label_is_still_mapped(desk, undo):
    desk.lab.kubectl("label", "node", "cp3", f"{LABEL}-")
    undo(desk.lab.kubectl, "label", "--overwrite", "node", "cp3", f"{LABEL}=")
    status = desk.status()
    assert [m["node"] for m in status["members"]] == NODES
    (finding,) = status["findings"]
    desk.lab.kubectl(*finding["fix"].split()[1:])
    assert (finding["id"], desk.findings()) == ("missing-label", {})


@pytest.mark.every_release
def test_a_dry_run_writes_nothing(desk):
    def traces():
        listing = "find /etc/kubernetes /var/lib/kubectl-etcd /run/kubectl-etcd 2>&1 | sort"
        keys = desk.etcdctl("get", "--prefix", "/kubectl-etcd/").get("kvs")
        secrets = desk.lab.get("secrets", "-A")["items"]
        return keys, secrets, [desk.lab[host].sh(listing) for host in (*NODES, "cp4")]

    before = traces()
    plan = desk.etcd(*REPLACE, "--dry-run", "-o", "json", *desk.ssh).json
    assert [step["action"] for step in plan["steps"]][:3] == ["snapshot", "join", "drain"]
    assert {guard["verdict"] for guard in plan["guards"]} == {"passed"}
    refused = desk.etcd("remove", "cp3", "--dry-run", *desk.ssh, code=3)
    assert ["no-fault-tolerance", "refused"] in map(str.split, refused.out.splitlines())
    assert traces() == before


def test_without_a_terminal_a_change_needs_yes(desk):
    assert "--yes" in desk.etcd(*REPLACE, *desk.ssh, code=2).err


@pytest.mark.parametrize(("answer", "code"), [("n", 1), ("", 1), ("y", 0)])
def test_the_prompt_names_the_cluster_and_takes_only_yes(desk, answer, code):
    leader, (keyboard, terminal) = desk.leader(), pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    argv = desk.lab.desk_command("kubectl", "etcd", "move-leader", *desk.ssh, plugin=desk.plugin)
    done = subprocess.run(argv, stdin=terminal, capture_output=True, text=True, timeout=60)
    assert 'cluster "lab" (https://10.77.0.1:6443)? [y/N]' in done.stderr
    assert (done.returncode, desk.leader() != leader) == (code, answer == "y")


@pytest.mark.every_release
def test_leadership_moves_with_only_a_kubeconfig_and_stays_if_it_is_there(desk):
    next_leader = next(name for name in NODES if name != desk.leader())
    desk.etcd("move-leader", desk.members()[next_leader], "--yes", "--host-access", "none")
    term = desk.etcdctl("member", "list")["header"]["raft_term"]
    assert "leads already" in desk.change("move-leader", next_leader).out
    assert (desk.leader(), desk.etcdctl("member", "list")["header"]["raft_term"]) == (
        next_leader,
        term,
    )


def test_clients_do_not_feel_a_handover(desk):
    with witness(desk.lab) as testimony:
        for _ in range(5):
            assert "3 API servers paused" in desk.change("move-leader").err
    assert (testimony.failed, testimony.lost) == ([], [])
    assert testimony.slowest < 2


@pytest.mark.every_release
def test_a_learner_that_never_started_is_shown_blocks_joins_and_can_be_removed(desk):
    desk.add_learner("cp5")
    learner = desk.members()["https://10.77.0.15:2380 (learner)"]
    (shown,) = (m for m in desk.status()["members"] if m["id"] == learner)
    assert (shown["role"], shown["health"], shown["name"]) == ("learner", "unstarted", None)
    assert desk.refusals("add", "cp4").refusals == {"pending-learner"}
    assert desk.refusals("move-leader", learner).refusals == {"unhealthy-member"}
    desk.change("remove", learner)
    assert "Nothing to do" in desk.change("remove", learner).out


def test_one_change_at_a_time_and_an_interrupt_frees_the_lock(desk):
    with desk.started("add", *desk.ssh) as first:
        first.until("kubeadm join")
        refused = desk.etcd("move-leader", "--yes", *desk.pki, code=3)
        assert "is running `kubectl etcd add`" in refused.err
        first.process.send_signal(signal.SIGTERM)
        assert first.finish() == 1
    assert "To continue:\n  kubectl etcd add --ssh-config" in first.output
    assert desk.findings()["locked"]["fix"] == "kubectl etcd add"
    assert "is unfinished" in desk.refusals(*REPLACE).err
    desk.change("abort")
    desk.assert_control_plane(*NODES)


def test_a_run_that_has_lost_the_lock_stops(desk):
    with desk.started("add", *desk.ssh) as running:
        running.until("kubeadm join")
        (claim,) = desk.etcdctl("get", "--prefix", "/kubectl-etcd/locks/")["kvs"]
        desk.etcdctl("lease", "revoke", f"{claim['lease']:x}")
        assert running.finish() == 1
    assert "lost the lock" in running.output
    desk.change("abort")


def test_leftovers_on_the_new_host_refuse(desk, undo):
    desk.lab["cp4"].write("/var/lib/etcd/member/snap/db", "old")
    undo(desk.lab["cp4"].sh, "rm -r /var/lib/etcd/member")
    assert desk.refusals("add", "cp4").refusals == {"leftovers"}
    assert "leftovers" in desk.refusals("add", "cp2", "--accept", "leftovers").refusals


@pytest.mark.every_release
def test_kubeadm_config_that_would_build_a_wrong_node_refuses_a_join(desk):
    with desk.kubeadm_config(scheduler=desk.extra_args("profiling", "false")):
        refused = desk.refusals("add", "cp4")
    assert refused.refusals == {"config-drift"}
    assert "a new node would get --profiling=false" in refused.err

    with desk.kubeadm_config(apiServer=desk.extra_args("advertise-address", "10.77.0.11")):
        refused = desk.refusals("add", "cp4", "--accept", "node-specific-config")
    assert refused.refusals == {"node-specific-config"}

    with desk.kubeadm_config(controlPlaneEndpoint="10.77.0.13:6443"):
        said = desk.refusals(*REPLACE).err
        found = desk.check(*desk.pki, code=3)
    assert "cluster-info names" in found["stale-endpoint"]["message"]
    assert "does not name 10.77.0.13" in found["certificate-san"]["message"]
    assert "controlPlaneEndpoint: 10.77.0.13:6443" in said
    assert "kubectl etcd set-endpoint 10.77.0.13:6443" in said

    external = {"endpoints": [f"https://{desk.lab[name].address}:2379" for name in NODES]}
    with desk.kubeadm_config(etcd={"external": external}):
        assert desk.refusals(*REPLACE).refusals == {"external-etcd"}
    with desk.kubeadm_config():
        assert "not built by kubeadm" in desk.etcd("status", code=1).err


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        (
            "INPUT -p tcp --dport 2380 -j REJECT",
            "from cp1, cp2 and cp3 to cp4 at 10.77.0.14:2380: connection refused",
        ),
        (
            "OUTPUT -p tcp -d 10.77.0.12 --dport 2380 -j DROP",
            "from cp4 to cp2 at 10.77.0.12:2380: no answer",
        ),
        ("OUTPUT -p tcp --dport 6443 -j REJECT", "from cp4 to the API at 10.77.0.1:6443"),
    ],
)
def test_a_blocked_port_is_named_with_its_direction(desk, undo, rule, line):
    desk.lab["cp4"].sh(f"iptables -A {rule}")
    undo(desk.lab["cp4"].sh, f"iptables -D {rule}")
    refused = desk.refusals("add", "cp4")
    assert refused.refusals == {"port-blocked"}
    assert line in refused.err
    assert refused.err.count("\n  from ") == 1
    assert ":23" not in desk.lab["cp4"].sh("ss -ltn")


def test_a_wrong_clock_and_a_wrong_kubeadm_are_named(desk, undo):
    """Namespaces share the real clock, so the host's own programs stand in for both."""
    spare = desk.lab["cp4"]
    spare.write("/usr/local/sbin/date", '#!/bin/sh\nexec /bin/date -d "10 minutes ago" "$@"\n')
    spare.write("/usr/local/sbin/kubeadm", "#!/bin/sh\necho v1.28.0\n")
    spare.sh("chmod +x /usr/local/sbin/date /usr/local/sbin/kubeadm")
    undo(spare.sh, "rm /usr/local/sbin/date /usr/local/sbin/kubeadm")
    refused = desk.refusals("add", "cp4")
    assert refused.refusals == {"host-unfit"}
    assert "s behind the cluster's" in refused.err
    assert "has kubeadm v1.28.0" in refused.err


@pytest.mark.parametrize("way", ["pod", "ssh"])
def test_check_finds_nothing_wrong_and_lets_any_one_node_go_down(desk, way):
    report = desk.etcd("check", "-o", "json", *(desk.ssh if way == "ssh" else ())).json
    assert [(node["name"], node["canGoDown"]) for node in report["nodes"]] == [
        (name, True) for name in NODES
    ]
    assert [f["id"] for f in report["findings"]] == ([] if way == "ssh" else ["not-checked"])


def test_check_reads_certificates_that_no_port_shows_and_sees_the_balancer(desk, undo):
    path = "/etc/kubernetes/pki/front-proxy-client.crt"
    undo(desk.lab["cp2"].write, path, desk.lab["cp2"].sh(f"cat {path}"))
    ca = Pair.read(desk.lab.pki / "front-proxy-ca")
    desk.lab["cp2"].write(path, issue("front-proxy-client", ca, [], (-300, -1)).cert_pem)
    desk.lab.site.switch.set_backend("cp3", enabled=False)
    undo(desk.lab.site.switch.set_backend, "cp3", enabled=True)
    found = desk.check(*desk.ssh, code=3)
    assert f"cp2:{path}" in found["certificate-expiry"]["message"]
    assert found["load-balancer"]["message"].startswith("cp3 did not answer")


@pytest.mark.parametrize("way", ["pod", "pki", "ssh"])
@pytest.mark.every_release
def test_a_snapshot_is_saved_by_every_way(desk, tmp_path, way):
    before = desk.etcdctl("get", "x")["header"]["revision"]
    desk.etcd(
        "snapshot", "save", tmp_path / "a.db", *{"pki": desk.pki, "ssh": desk.ssh}.get(way, ())
    )
    etcdutl = (desk.lab.tools / "bin/etcdutl", "snapshot", "status", "-w", "json")
    assert json.loads(run(*etcdutl, tmp_path / "a.db").stdout)["revision"] >= before
    assert desk.lab.get("pods", "-A", "-l", "kubectl-etcd/host-access")["items"] == []
    assert [desk.lab[n].sh("ls -d /var/lib/kubectl-etcd/tmp.* || true") for n in NODES] == [""] * 3


def test_a_snapshot_on_a_host_is_private_and_never_fills_its_disk(desk, undo):
    spare = desk.lab["cp4"]
    desk.etcd("snapshot", "save", "cp4:/root/a b.db", *desk.ssh)
    assert spare.sh("stat -c '%a %U' '/root/a b.db'") == "600 root\n"
    shown = desk.etcd("snapshot", "status", "cp4:/root/a b.db", "-o", "json", *desk.ssh).json
    assert {member["name"]: member["id"] for member in shown["members"]} == desk.members()
    spare.sh("truncate -s -512 '/root/a b.db'")
    assert "own hash" in desk.etcd("snapshot", "status", "cp4:/root/a b.db", *desk.ssh, code=2).err

    spare.sh("mount -t tmpfs -o size=100m small /mnt")
    undo(spare.sh, "umount /mnt")
    assert desk.etcd("snapshot", "save", "cp4:/mnt/a.db", *desk.ssh, code=3).refusals == {
        "snapshot"
    }


def test_set_endpoint_refuses_an_address_that_is_dead_or_one_nodes_own(desk):
    assert desk.refusals("set-endpoint", "10.77.0.1:7443").refusals == {"load-balancer"}
    assert desk.refusals("set-endpoint", "10.77.0.12").refusals == {"endpoint-pinned"}
    assert "Nothing to do" in desk.change("set-endpoint", "10.77.0.1:6443").out


def test_a_dry_run_starts_no_pod_and_a_refusal_leaves_none(desk):
    def pods_so_far():
        events = desk.lab.get("events", "-n", "kube-system")["items"]
        return {e["involvedObject"]["name"] for e in events if "kubectl-etcd-" in str(e)}

    before, flags = pods_so_far(), ("--host-access", "pod", "--yes")
    plan = desk.etcd("replace", "cp3", "--dry-run", "-o", "json", *flags).json
    assert "erase" in [step["action"] for step in plan["steps"]]
    assert pods_so_far() == before
    refused = desk.etcd("replace", "cp3", "--in-place", *flags, code=3)
    assert refused.refusals == {"host-access", "no-fault-tolerance"}
    assert len(pods_so_far() - before) == 3
    assert desk.lab.get("pods", "-A", "-l", "kubectl-etcd/host-access")["items"] == []


def test_a_kubeconfig_that_names_the_departing_node_refuses(desk):
    pinned = desk.kubeconfig(server="https://10.77.0.13:6443")
    refused = desk.refusals(*REPLACE, *pinned)
    assert refused.refusals == {"endpoint-pinned"}
    assert "your kubeconfig: https://10.77.0.13:6443" in refused.err


def test_zones_come_from_the_nodes_labels(desk, undo):
    undo(desk.lab.kubectl, "label", "nodes", "--all", "topology.kubernetes.io/zone-")
    for name, zone in zip(NODES, "abc", strict=True):
        desk.lab.kubectl("label", "node", name, f"topology.kubernetes.io/zone={zone}")
    assert [member["zone"] for member in desk.status()["members"]] == ["a", "b", "c"]
    refused = desk.refusals(*REPLACE, "--zone", "a")
    assert refused.refusals == {"zone-loss"}
    assert "the loss of zone a" in refused.err


def test_the_only_copy_of_a_key_is_never_erased(desk, undo):
    key = "/etc/kubernetes/pki/etcd/ca.key"
    assert "only super-admin.conf" in desk.change("replace", "cp1", "--dry-run").out
    for name in ("cp1", "cp2"):
        desk.lab[name].run("mv", key, "/root/ca.key")
        undo(desk.lab[name].run, "mv", "/root/ca.key", key)
    assert desk.refusals(*REPLACE, "--accept", "last-key").refusals == {"last-key"}


@pytest.mark.every_release
def test_budgets_and_local_data_refuse_before_anything_changes(desk, undo):
    undo(desk.lab.kubectl, "delete", "replicasets,pods,pdb", "--all", "--wait=false")
    desk.run_pod("db", "cp3")
    desk.run_pod("scratch", "cp3", managed=False, volumes=[{"name": "v", "emptyDir": {}}])
    desk.forbid_eviction("db")
    refused = desk.refusals(*REPLACE)
    assert refused.refusals == {"disruption-budget", "drain-data"}
    assert "default/keep-db" in refused.err


def test_a_wrong_name_lists_the_right_ones(desk):
    assert "cp1, cp2 and cp3" in desk.change("remove", "cp7", code=2).err


def test_another_clusters_pki_is_a_tls_failure(desk, tmp_path):
    said = desk.etcd("status", "--pki-dir", make_pki(tmp_path), code=1).err
    assert "fails TLS: its certificate is not trusted" in said
    assert "issued by CN=etcd-ca, valid from" in said


def test_ssh_that_leads_to_another_machine_refuses(desk, tmp_path):
    crossed = tmp_path / "ssh_config"
    crossed.write_text(desk.lab.ssh_config.read_text().replace("10.77.0.13", "10.77.0.12"))
    refused = desk.etcd(*REPLACE, "--yes", "--ssh-config", crossed, code=3)
    assert refused.refusals == {"wrong-host"}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("UserKnownHostsFile /dev/null\nStrictHostKeyChecking no", "host key of cp4 is not known"),
        ("User nobody", "the SSH login fails"),
        ("Port 1", "Connection refused"),
    ],
)
def test_ssh_failures_name_their_cause(desk, tmp_path, setting, cause):
    broken = tmp_path / "ssh_config"
    broken.write_text(f"Host cp4\n{setting}\n{desk.lab.ssh_config.read_text()}")
    refused = desk.etcd("add", "cp4", "--yes", "--ssh-config", broken, code=3)
    assert refused.refusals == {"host-access"}
    assert cause in refused.err


def test_sudo_that_wants_a_password_is_named(desk, undo):
    desk.lab["cp4"].sh("mv /etc/sudoers.d/ops /root/")
    undo(desk.lab["cp4"].sh, "mv /root/ops /etc/sudoers.d/")
    assert "sudo fails on cp4" in desk.refusals("add", "cp4").err


def test_rbac_is_asked_before_anything_changes(desk, undo):
    kubectl = desk.lab.kubectl
    kubectl("create", "serviceaccount", "intern")
    undo(kubectl, "delete", "serviceaccount", "intern")
    token = kubectl("create", "token", "intern").stdout.strip()
    intern = desk.kubeconfig(token=token)
    assert "is forbidden" in desk.etcd("status", *intern, code=1).err

    resources = "--resource=nodes,pods,configmaps,poddisruptionbudgets"
    kubectl("create", "clusterrole", "reader", "--verb=get,list", resources)
    account = "--serviceaccount=default:intern"
    kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", account)
    undo(kubectl, "delete", "clusterrole,clusterrolebinding", "reader")
    may_list = ("auth", "can-i", "list", "nodes", *intern)
    wait_for("RBAC", lambda: all(kubectl(*may_list, check=False).returncode == 0 for _ in NODES))
    assert (
        "RBAC forbids pods/exec" in desk.etcd("status", *intern, "--host-access=none", code=1).err
    )
    assert "delete nodes" in desk.change(*REPLACE, *intern, code=1).err
