"""Replacing live nodes, while clients write."""

import json

import pytest

from tests.lab.shell import PROJECT, run, wait_for
from tests.lab.templates import AUDIT_POLICY_FILE, ENCRYPTION_FILE
from tests.lab.witness import witness

LABEL = "node-role.kubernetes.io/control-plane"
SNAPSHOTS = "/var/lib/kubectl-etcd/snapshots"


@pytest.mark.every_release
def test_a_follower_is_replaced_and_no_request_fails(desk):
    desk.make_leader("cp1")
    desk.run_pod("web", "cp3")
    desk.lab.kubectl("label", "node", "cp3", "team=core", "node.kubernetes.io/instance-type=old")
    desk.lab.kubectl("taint", "node", "cp3", "reserved=core:PreferNoSchedule")
    with witness(desk.lab) as testimony:
        result = desk.change("replace", "cp3", "--with", "cp4", "--zone", "c", "-o", "json").json
    assert (testimony.failed, testimony.lost) == ([], [])
    assert (result["outcome"], result["completed"]) == ("done", result["steps"])
    desk.assert_control_plane("cp1", "cp2", "cp4")
    desk.assert_erased("cp3")
    assert desk.leader() == "cp1"
    node = desk.nodes()["cp4"]
    labels = node["metadata"]["labels"]
    assert (labels["topology.kubernetes.io/zone"], labels["team"]) == ("c", "core")
    assert (labels["kubernetes.io/hostname"], "old" in labels.values()) == ("cp4", False)
    assert {taint["key"] for taint in node["spec"]["taints"]} == {"reserved", LABEL}
    assert all(pod["spec"].get("nodeName") != "cp3" for pod in desk.lab.get("pods")["items"])

    mode, owner, path = desk.lab["cp2"].sh(f"stat -c '%a %U %n' {SNAPSHOTS}/*").split()
    assert (mode, owner) == ("600", "root")
    saved = desk.lab["cp2"].disk / "upper" / path[1:]
    summary = run(desk.lab.tools / "bin/etcdutl", "snapshot", "status", "-w", "json", saved)
    assert json.loads(summary.stdout)["totalKey"] > 100
    assert "Nothing to do" in desk.change("replace", "cp3", "--with", "cp4").out


def with_documented_rbac(desk):
    kubectl = desk.lab.kubectl
    roles = (PROJECT / "docs/access.md").read_text().split("```yaml")[1].split("```")[0]
    kubectl("apply", "-f", "-", stdin=roles)
    kubectl("create", "serviceaccount", "operator")
    who = ("operator", "--serviceaccount=default:operator")
    kubectl("create", "clusterrolebinding", *who, "--clusterrole=kubectl-etcd")
    kubectl("create", "rolebinding", *who, "--role=kubectl-etcd", "-n", "kube-system")
    return desk.kubeconfig(token=kubectl("create", "token", "operator").stdout.strip())


def test_the_leader_is_replaced_with_one_handover_and_only_the_documented_rbac(desk):
    operator = with_documented_rbac(desk)
    desk.run_pod("web", "cp1")
    assert desk.status(*operator)["quorum"]["healthy"] == 3
    desk.make_leader("cp1")
    term = desk.etcdctl("member", "list")["header"]["raft_term"]
    with witness(desk.lab) as testimony:
        desk.change("replace", "cp1", "--with", "cp4", *operator)
    assert len(testimony.failed) <= 2
    assert testimony.slowest < 2
    assert testimony.lost == []
    desk.assert_control_plane("cp2", "cp3", "cp4")
    desk.assert_erased("cp1")
    assert desk.leader() == "cp4"
    assert desk.etcdctl("member", "list")["header"]["raft_term"] == term + 1
    described = desk.lab.kubectl("describe", "node", "cp4").stdout
    for verb in ("began", "finished"):
        assert f"{verb} `kubectl etcd replace cp1 --with cp4`" in described


@pytest.mark.slow
@pytest.mark.every_release
@pytest.mark.lab(nodes=2, custom=True)
def test_a_new_node_inherits_keys_policies_and_static_pods(desk):
    """ECDSA in another certificatesDir, encryption at rest, and then two members going to one."""
    lab = desk.lab
    lab.kubectl("create", "secret", "generic", "sealed", "--from-literal=word=mellon")
    container = {"name": "vip", "image": (lab.tools / "pause-image").read_text()}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "vip"}}
    manifest = json.dumps(pod | {"spec": {"hostNetwork": True, "containers": [container]}})
    lab["cp2"].write("/etc/kubernetes/manifests/vip.yaml", manifest)
    assert desk.status(*desk.pki)["quorum"]["healthy"] == 2

    desk.change("replace", "cp2", "--with", "cp3", "--accept", "no-fault-tolerance")
    desk.assert_control_plane("cp1", "cp3")
    desk.assert_erased("cp2", "/etc/kubernetes/ssl")
    for path in (ENCRYPTION_FILE, AUDIT_POLICY_FILE):
        assert lab["cp3"].sh(f"cat {path}") == lab["cp1"].sh(f"cat {path}")
    secret = lab.get("secret", "sealed", f"--server=https://{lab['cp3'].address}:6443")
    assert secret["data"] == {"word": "bWVsbG9u"}
    wait_for("the static pod", lambda: "vip-cp3" in lab.kubectl("get", "pods").stdout)

    desk.make_leader("cp1")
    with witness(lab) as testimony:
        desk.change("remove", "cp1", "--accept", "no-fault-tolerance")
    assert (testimony.failed, testimony.lost) == ([], [])
    desk.assert_control_plane("cp3")
    assert "last-member" in desk.refusals("remove", "cp3").refusals


@pytest.mark.slow
@pytest.mark.lab(nodes=1)
def test_the_only_node_is_replaced_from_its_own_shell(desk):
    """The snapshot has nowhere else to go at first, and the plugin erases the host it runs on."""
    lab = desk.lab
    for name in ("id", "known_hosts"):
        lab["cp1"].write(f"/root/.ssh/{name}", (lab.site.state / name).read_text())
    lab["cp1"].sh("chmod 600 /root/.ssh/id")
    settings = lab.ssh_config.read_text().replace(str(lab.site.state), "/root/.ssh")
    lab["cp1"].write("/root/.ssh/config", settings)
    with witness(lab, clients=2) as testimony:
        desk.etcd_on("cp1", "replace", "cp1", "--with=cp2", "--accept=no-fault-tolerance", "--yes")
    assert testimony.lost == []
    desk.assert_control_plane("cp2")
    desk.assert_erased("cp1")
    assert len(lab["cp2"].sh(f"ls {SNAPSHOTS}").split()) == 1


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_healthy_node_is_rebuilt_in_place_and_keeps_its_own_static_pods(desk):
    before = desk.members()["cp3"]
    desk.lab["cp3"].write("/etc/kubernetes/manifests/own.yaml", "# not a pod\n")
    rebuild = ("replace", "cp3", "--in-place")
    assert desk.refusals(*rebuild).refusals == {"no-fault-tolerance"}
    with witness(desk.lab) as testimony:
        desk.change(*rebuild, "--accept", "no-fault-tolerance")
    assert (testimony.failed, testimony.lost) == ([], [])
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert desk.members()["cp3"] != before
    assert desk.lab["cp3"].has("/etc/kubernetes/manifests/own.yaml")
    assert "Nothing to do" in desk.change(*rebuild).out


@pytest.mark.slow
@pytest.mark.every_release
def test_the_printed_join_command_works_and_is_revoked(desk):
    with desk.started("replace", "cp3", *desk.ssh) as running:
        desk.lab["cp4"].sh(running.until("kubeadm join"))
        assert running.finish() == 0
    desk.assert_control_plane("cp1", "cp2", "cp4")
    desk.assert_erased("cp3")


@pytest.mark.slow
def test_with_no_host_access_the_operator_runs_what_is_printed(desk):
    lab, flags = desk.lab, ("--host-access", "none")
    assert desk.etcd("replace", "cp3", "--yes", *flags, code=3).refusals == {"snapshot"}
    with desk.started("replace", "cp3", "--no-snapshot", *flags) as running:
        key = lab["cp1"].sh(running.until("upload-certs")).split()[-1]
        lab["cp4"].sh(running.until("kubeadm join").replace("KEY", key))
        for pattern in ("^  mkdir", "^  mv", "^  kubeadm reset", "^  rm"):
            lab["cp3"].run("bash", "-c", running.until(pattern))
        assert running.finish() == 0
    desk.assert_control_plane("cp1", "cp2", "cp4")
    desk.assert_erased("cp3")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_accepted_risks_are_carried_out(desk):
    """Through the departing node's own API server, over a budget and a pod with local data."""
    desk.run_pod("db", "cp3")
    desk.run_pod("scratch", "cp3", managed=False, volumes=[{"name": "v", "emptyDir": {}}])
    desk.forbid_eviction("db")
    pinned = desk.kubeconfig(server="https://10.77.0.13:6443")
    risks = "no-fault-tolerance,endpoint-pinned,drain-data,disruption-budget"
    done = desk.change("remove", "cp3", *pinned, "--accept", risks)
    assert "going on through https://10.77.0.11:6443" in done.err
    desk.assert_control_plane("cp1", "cp2")
