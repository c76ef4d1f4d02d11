"""What would fail a join is found before anything is removed, and its cure works."""

import contextlib
import re

import pytest
import yaml

from tests.cluster.desk import fresh_desk

REBUILD = ("replace", "cp3", "--in-place", "--accept", "no-fault-tolerance")
PROXY = "HTTPS_PROXY=http://127.0.0.1:1"
DROP_IN = "/etc/systemd/system/kubelet.service.d/20-proxy.conf"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
SYSTEM = ("-n", "kube-system")


@pytest.fixture(scope="module")
def shared():
    with fresh_desk(spares=0) as desk:
        yield desk


@pytest.fixture
def undo():
    with contextlib.ExitStack() as stack:
        yield stack.callback


on_the_shared_cluster = pytest.mark.xdist_group("preflight")


def refusal(desk, check, *flags):
    """Of a rebuild, which must leave the node and the cluster as they were."""
    uid = desk.nodes()["cp3"]["metadata"]["uid"]
    refused = desk.refusals(*REBUILD, *flags)
    assert refused.refusals == {"host-unfit"}
    assert f"[{check}" in refused.err
    desk.assert_control_plane("cp1", "cp2", "cp3")
    assert desk.nodes()["cp3"]["metadata"]["uid"] == uid
    return refused.err


def passes_the_plan(desk, *flags):
    desk.etcd(*REBUILD, "--dry-run", *flags, *desk.ssh)


@on_the_shared_cluster
@pytest.mark.every_release
def test_forwarding_that_is_off(shared):
    host = shared.lab["cp3"]
    host.sh("sysctl -w net.ipv4.ip_forward=0")
    said = refusal(shared, "FileContent")
    passes_the_plan(shared, re.search(r"--ignore-preflight-errors=[\w-]+", said)[0])
    host.sh(said.splitlines()[-1])
    passes_the_plan(shared)


@on_the_shared_cluster
def test_swap(shared, undo):
    """Swap belongs to the kernel that all hosts share, so this host is only shown a list."""
    host = shared.lab["cp3"]
    host.write("/run/swaps", "Filename Type Size Used Priority\n/swap.img file 1024 0 -2\n")
    host.sh("mount --bind /run/swaps /proc/swaps")
    undo(host.sh, "umount /proc/swaps")
    passes_the_plan(shared)  # the lab's kubelets bear swap, which is not the default
    undo(host.write, KUBELET_CONFIG, host.sh(f"cat {KUBELET_CONFIG}"))
    host.sh(f"sed -i /failSwapOn/d {KUBELET_CONFIG}")
    assert "swapoff -a" in refusal(shared, "Swap", "--ignore-preflight-errors=all")


@on_the_shared_cluster
@pytest.mark.slow
@pytest.mark.every_release
def test_an_image_that_cannot_be_pulled(shared):
    with shared.kubeadm_config(imageRepository="127.0.0.1:1"):
        refusal(shared, "ImagePull", "--accept", "config-drift")


@on_the_shared_cluster
@pytest.mark.slow
@pytest.mark.every_release
def test_a_missing_kubelet_config(shared):
    shared.lab.kubectl(*SYSTEM, "delete", "configmap", "kubelet-config")
    said = refusal(shared, "KubeletConfig")
    shared.lab["cp1"].sh(re.search("kubectl .*", said)[0])
    passes_the_plan(shared)


@on_the_shared_cluster
@pytest.mark.every_release
def test_a_dead_webhook_for_pods(shared, undo):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    hook = {
        "name": "policy.example.com",
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "rules": [rule | {"resources": ["pods"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    named = {"kind": kind, "metadata": {"name": "dead"}, "webhooks": [hook]}
    shared.lab.apply({"apiVersion": "admissionregistration.k8s.io/v1"} | named)
    undo(shared.lab.kubectl, "delete", kind, "dead")
    assert "policy.example.com" in refusal(shared, "MirrorPods")


@on_the_shared_cluster
@pytest.mark.slow
def test_a_kubelet_whose_proxy_does_not_lead_to_the_api(shared, undo):
    host = shared.lab["cp3"]
    host.write(DROP_IN, f"[Service]\nEnvironment={PROXY}\n")
    host.sh("systemctl daemon-reload")
    undo(host.sh, f"rm {DROP_IN}; systemctl daemon-reload")
    assert "NO_PROXY" in refusal(shared, "KubeletProxy")


@on_the_shared_cluster
@pytest.mark.slow
@pytest.mark.parametrize(
    ("binding", "check"),
    [
        ("kubeadm:kubelet-bootstrap", "KubeletCertificate"),
        ("kubeadm:node-autoapprove-bootstrap", "KubeletCertificate"),
        ("kubeadm:get-nodes", "BootstrapToken"),
    ],
)
def test_a_token_that_has_lost_a_right(shared, binding, check):
    before = shared.lab.get("clusterrolebinding", binding)
    shared.lab.kubectl("delete", "clusterrolebinding", binding)
    said = refusal(shared, check)
    shared.lab.kubectl(*re.search("kubectl (create .*)", said)[1].split())
    after = shared.lab.get("clusterrolebinding", binding)
    assert (after["roleRef"], after["subjects"]) == (before["roleRef"], before["subjects"])


@pytest.mark.slow
@pytest.mark.every_release
@pytest.mark.lab(spares=2)
def test_a_join_needs_no_public_cluster_info_no_signer_and_no_proxy(desk):
    lab, manifest = desk.lab, "/etc/kubernetes/manifests/kube-controller-manager.yaml"
    lab.kubectl("-n", "kube-public", "delete", "rolebindings", "--all")
    for name in ("cp1", "cp2", "cp3"):
        lab[name].sh(f"sed -i 's/,bootstrapsigner//' {manifest}")
    for name in ("cp3", "cp4"):
        lab[name].write("/etc/environment", f"{PROXY}\n")
        lab[name].sh("echo 'session required pam_env.so' >>/etc/pam.d/sudo")
        assert PROXY in lab[name].sh("sudo env")
    desk.change("replace", "cp3", "--with", "cp4")
    desk.assert_control_plane("cp1", "cp2", "cp4")
    pod = yaml.safe_load(lab["cp4"].sh(f"cat {manifest}"))
    assert "env" not in pod["spec"]["containers"][0]

    with desk.started("add", *desk.ssh, "--accept", "config-drift") as running:
        lab["cp5"].sh(running.until("kubeadm join"))
        assert running.finish() == 0
    desk.assert_control_plane("cp1", "cp2", "cp4", "cp5")
