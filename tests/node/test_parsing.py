"""Documents from a cluster, as values."""

import pytest

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.nodes import ExternalEtcd, Volume
from kubectl_etcd.core.model.workloads import Workload
from kubectl_etcd.etcd.client import TlsFailure
from kubectl_etcd.etcd.etcdctl import EtcdctlClient
from kubectl_etcd.kube.drain import parse_budget, parse_workload
from kubectl_etcd.kube.nodes import parse_flags, parse_node, with_answer
from kubectl_etcd.node import config
from kubectl_etcd.node.examine import parse_addon
from kubectl_etcd.support.process import Finished
from tests import world

V1BETA3 = """
apiVersion: kubeadm.k8s.io/v1beta3
kubernetesVersion: v1.30.3
certificatesDir: /etc/kubernetes/ssl/
featureGates: {EtcdLearnerMode: false}
apiServer:
  extraArgs: {profiling: false, v: 2}
  extraVolumes: [{name: a, hostPath: /srv/a/, mountPath: /a}]
etcd: {local: {dataDir: /data/etcd}}
"""
V1BETA4 = """
apiVersion: kubeadm.k8s.io/v1beta4
kubernetesVersion: v1.34.3
controlPlaneEndpoint: "[fd00::1]:6443"
apiServer:
  extraArgs: [{name: service-account-issuer, value: a}, {name: service-account-issuer, value: b}]
scheduler:
etcd: {external: {endpoints: ["https://e1:2379"], caFile: /ca, certFile: /c, keyFile: /k}}
"""


def test_v1beta3_has_maps_of_flags():
    found = config.parse(V1BETA3)
    assert found.extra_flags["kube-apiserver"] == {"profiling": ("false",), "v": ("2",)}
    assert (found.pki_dir, found.data_dir) == ("/etc/kubernetes/ssl", "/data/etcd")
    assert (found.extra_volumes, found.learner_mode) == ((Volume("/srv/a", "/a"),), False)


def test_v1beta4_has_lists_in_which_a_flag_may_repeat():
    found = config.parse(V1BETA4)
    assert found.extra_flags["kube-apiserver"] == {"service-account-issuer": ("a", "b")}
    assert found.external == ExternalEtcd(("https://e1:2379",), "/ca", "/c", "/k")


@pytest.mark.parametrize("text", ["a: [", "- list", "etcd: {}", "kubernetesVersion: v1\netcd: 3"])
def test_a_malformed_configuration_says_how_to_fix_it(text):
    with pytest.raises(Failure, match="edit configmap kubeadm-config"):
        config.parse(text)


def test_flags_are_read_in_each_spelling():
    words = ["etcd", "--a=1=2", "--b", "two", "--c", "-v=3", "--a=", "--d"]
    expected = {"a": ("1=2", ""), "b": ("two",), "c": ("true",), "v": ("3",), "d": ("true",)}
    assert parse_flags(words) == expected


def test_a_node_of_cluster_api_is_known_by_its_annotation():
    metadata = {"name": "n", "uid": "u", "annotations": {"cluster.x-k8s.io/machine": "m"}}
    node = parse_node({"metadata": metadata}, {})
    assert (node.manager, node.ready, node.is_control_plane) == ("Cluster API", False, False)


@pytest.mark.parametrize(
    "more",
    [
        {"ownerReferences": [{"kind": "DaemonSet", "controller": True}]},
        {"annotations": {"kubernetes.io/config.mirror": "x"}},
        {"deletionTimestamp": "now"},
    ],
)
def test_pods_that_a_drain_passes_over_are_no_workloads(more):
    metadata = {"namespace": "a", "name": "b"}
    assert parse_workload({"metadata": metadata, "spec": {}})
    assert parse_workload({"metadata": metadata | more, "spec": {}}) is None


@pytest.mark.parametrize(
    ("selector", "covers"),
    [
        ({}, True),
        ({"matchLabels": {"app": "db"}}, True),
        ({"matchLabels": {"app": "web"}}, False),
        ({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["x"]}]}, True),
        ({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}, False),
        ({"matchExpressions": [{"key": "app", "operator": "Exists"}]}, True),
    ],
)
def test_a_budget_selects_as_kubernetes_does(selector, covers):
    budget = parse_budget(
        {"metadata": {"namespace": "a", "name": "b"}, "spec": {"selector": selector}}
    )
    assert bool(budget.blocked([Workload("a", "db-0", {"app": "db"})])) == covers
    assert not budget.blocked([Workload("elsewhere", "db-0", {"app": "db"})])


def test_static_pods_are_read_for_what_ties_them_to_a_host():
    manifest = b"""
    metadata: {name: kube-vip}
    spec:
      containers: [{env: [{name: vip_interface, value: ens3}]}]
      volumes: [{hostPath: {path: /etc/kubernetes/admin.conf}}]
    """
    addon = parse_addon("kube-vip.yaml", manifest)
    assert (addon.interface, addon.host_paths) == ("ens3", ("/etc/kubernetes/admin.conf",))
    assert parse_addon("etcd.yaml.bak", b"metadata: {name: etcd}") is None
    assert parse_addon("notes.txt", b"\xff").text == ""


@pytest.mark.parametrize(
    ("status", "body", "is_ready", "is_up"),
    [
        (200, b"ok", True, True),
        (500, b"[+]ping ok\n[-]etcd failed", False, True),
        (403, b'forbidden: User "system:anonymous" cannot get path "/readyz"', False, True),
        (403, b'User "intern" cannot get resource "pods/proxy"', None, False),
        (503, b"dial tcp 10.0.0.1:6443: connect: connection refused", False, True),
        (0, b"", False, False),
    ],
)
def test_what_an_api_server_answers(status, body, is_ready, is_up):
    node = with_answer(world.node("cp1", {}), status, body)
    assert (node.api_is_ready, node.is_up) == (is_ready, is_up)


@pytest.mark.parametrize("lead", ["", "last connection error: "], ids=["3.6", "3.5"])
def test_a_hang_up_after_the_handshake_is_not_a_dead_member(lead):
    cause = f"latest balancer error: {lead}write tcp 127.0.0.1:1->127.0.0.1:2: write: broken pipe"
    done = Finished(1, b"", f"code = DeadlineExceeded desc = {cause}\ncontext deadline exceeded")
    with pytest.raises(TlsFailure):
        EtcdctlClient(lambda argv, seconds: done, "", ("", "", ""), 1).status()
