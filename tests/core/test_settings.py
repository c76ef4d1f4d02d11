"""What a new node gets, from what the old node and its peers have."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.intent import Arrival, Intent, Replacement
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.nodes import API_SERVER, ETCD, KubeadmConfig, Node, parse_flags
from kubectl_etcd.core.settings import applying, beyond, trees
from kubectl_etcd.core.settings.carrying import Choice
from kubectl_etcd.core.settings.declining import declined
from kubectl_etcd.core.settings.kubelet import flags_in
from kubectl_etcd.core.settings.model import Carried, Kubelet, NodeSettings
from kubectl_etcd.core.settings.renaming import counterpart, portable_text, renamed
from kubectl_etcd.core.settings.sources import Source
from kubectl_etcd.core.settings.words import describe, listing

CONFIG = KubeadmConfig("v1.34.1", endpoint="api.example:6443")
SHARED = {"kind": "KubeletConfiguration", "cgroupDriver": "systemd"}
DEFAULTS = "/etc/default/kubelet"


def pod(name, *flags, volumes=(), **own):
    mounts = [{"name": each, "mountPath": at} for each, at, _ in volumes]
    held = [{"name": each, "hostPath": {"path": at, "type": kind}} for each, at, kind in volumes]
    container = {"name": name, "image": f"{name}:v1.34.1", "command": [name, *flags]}
    spec = {"containers": [container | {"volumeMounts": mounts} | own], "volumes": held}
    return {"metadata": {"name": name}, "spec": spec}


def etcd(n, *flags, data="/var/lib/etcd", **own):
    usual = (f"--name=cp{n}", f"--data-dir={data}", f"--listen-peer-urls=https://10.0.0.{n}:2380")
    return pod(ETCD, *usual, *flags, volumes=[("etcd-data", data, "DirectoryOrCreate")], **own)


def api(n, *flags, **more):
    return pod(API_SERVER, f"--advertise-address=10.0.0.{n}", *flags, **more)


def kubelet(*words, files=None, **config):
    flags = parse_flags(["--config=/var/lib/kubelet/config.yaml", *words])
    return Kubelet(flags, SHARED | config, {}, (DEFAULTS,), files or {})


def source(n, *pods, own=None, is_dead=False, **more):
    built = {ETCD: etcd(n), API_SERVER: api(n)}
    running = built | {each["metadata"]["name"]: each for each in pods}
    node = NodeSettings(running, built=built, kubelet=own or kubelet())
    if is_dead:
        node = NodeSettings({}, running, built=built, failure="its host cannot be read")
    return Source(f"cp{n}", node, {f"cp{n}": "cp4", f"10.0.0.{n}": "10.0.0.4"}, **more)


def choice(old, *peers, config=CONFIG, **more):
    peers = peers or (source(2), source(3))
    return Choice(config, SHARED, "cp4", old, peers, **{"kubelet": kubelet()} | more)


def gets(chosen):
    return {each.setting for each in listing(arrival(chosen)) if each.reason is None}


def lacks(chosen):
    """Each with whether it stops the change."""
    return {each.setting: bool(each.cure) for each in chosen.carried().omissions}


def arrival(chosen):
    return Arrival("cp4", "cp4", "10.0.0.4", carried=chosen.carried())


def test_a_node_as_kubeadm_built_it_passes_nothing_on():
    joined = etcd(1, "--initial-cluster=cp1=a,cp2=b", "--initial-cluster-state=existing")
    assert choice(source(1, joined)).carried() == Carried()


def test_the_old_nodes_settings_get_the_new_nodes_name_and_address():
    tuned = etcd(
        1,
        "--listen-metrics-urls=http://10.0.0.1:2381,http://10.0.0.10:2381",
        env=[{"name": "ETCD_LOG_OUTPUTS", "value": "/var/log/cp1.log"}],
        resources={"requests": {"memory": "1Gi"}},
    )
    chosen = choice(source(1, tuned, own=kubelet("--node-ip", "10.0.0.1", maxPods=250)))
    assert gets(chosen) == {
        "etcd --listen-metrics-urls=http://10.0.0.4:2381,http://10.0.0.10:2381",
        "etcd ETCD_LOG_OUTPUTS=/var/log/cp4.log",
        'etcd resources: {"requests": {"memory": "1Gi"}}',
        "kubelet --node-ip=10.0.0.4",
        "kubelet maxPods: 250",
    }
    assert chosen.carried().kubelet_arguments == {"node-ip": ("10.0.0.4",)}


def test_a_manifest_counts_and_a_stale_mirror_pod_does_not():
    old = source(1)
    stale = replace(old.node, mirror_pods={API_SERVER: api(1, "--profiling=false")})
    assert gets(choice(replace(old, node=stale))) == set()


def test_an_added_node_gets_what_all_agree_on():
    def peer(n, *more):
        return source(n, api(n, "--v=2", f"--bind-address=10.0.0.{n}", "--x=10.0.0.1", *more))

    chosen = choice(None, peer(1, "--profiling=false"), peer(2))
    flags = {"--v=2", "--bind-address=10.0.0.4", "--x=10.0.0.1"}
    assert gets(chosen) == {f"kube-apiserver {flag}" for flag in flags}
    assert lacks(chosen) == {"kube-apiserver --profiling=false": False}


def test_a_dead_node_passes_on_what_it_still_shows_and_what_the_others_agree_on():
    shown = {("kubelet", "flags", "max-pods"): ["150"]}
    old = source(1, api(1, "--v=4"), is_dead=True, shown=shown)
    peers = [source(n, api(n, "--v=2"), own=kubelet("--system-reserved=cpu=1")) for n in (2, 3)]
    chosen = choice(old, *peers)
    assert gets(chosen) == {
        "kube-apiserver --v=4",
        "kubelet --max-pods=150",
        "kubelet --system-reserved=cpu=1",
    }
    (unread,) = beyond.of_unread(chosen, is_reached=False)
    assert (unread.setting, unread.cure) == ("cp1's kubelet settings", "")
    assert all(each.cure for each in beyond.of_unread(chosen, is_reached=True))


def test_the_usual_number_of_pods_is_no_setting():
    old = source(1, is_dead=True, shown={("kubelet", "flags", "max-pods"): ["110"]})
    assert gets(choice(old)) == set()


@pytest.mark.parametrize(
    ("tuned", "setting", "is_drift"),
    [
        (etcd(1, "--force-new-cluster"), "etcd --force-new-cluster=true", False),
        (
            etcd(1, env=[{"name": "ETCD_FORCE_NEW_CLUSTER", "value": "true"}]),
            "etcd ETCD_FORCE_NEW_CLUSTER=true",
            False,
        ),
        (etcd(1, "--wal-dir=/wal"), "etcd --wal-dir=/wal", True),
        (api(1, "--bind-address=172.16.0.1"), "kube-apiserver --bind-address=172.16.0.1", True),
        (api(1, image="api:v1.34.0"), "kube-apiserver image: api:v1.34.0", False),
    ],
)
def test_what_would_harm_the_new_node_is_left_out(tuned, setting, is_drift):
    chosen = choice(source(1, tuned, unmatched=("172.16.0.1",)))
    assert (gets(chosen), lacks(chosen)) == (set(), {setting: is_drift})


AUDITED = api(
    1, "--audit-policy-file=/etc/audit/policy", volumes=[("audit", "/etc/audit", "Directory")]
)


def test_a_flag_brings_its_files():
    chosen = choice(source(1, AUDITED), files={"cp1": {"/etc/audit/policy": "aa"}})
    assert chosen.paths == {"/etc/audit", "/etc/audit/policy"}
    carried = chosen.carried()
    assert [(copy.path, copy.sha256) for copy in carried.copies] == [("/etc/audit/policy", "aa")]
    assert carried.folders == ("/etc/audit",)


@pytest.mark.parametrize(
    "files", [{}, {"cp1": {"/etc/audit/policy": "aa"}, "": {"/etc/audit/policy": "bb"}}]
)
def test_a_flag_whose_file_is_missing_or_another_is_drift(files):
    chosen = choice(source(1, AUDITED), files=files)
    assert lacks(chosen) == {"kube-apiserver --audit-policy-file=/etc/audit/policy": True}
    assert not any("--audit" in setting for setting in gets(chosen))


def test_a_file_that_the_reset_would_delete_is_drift():
    pki = [("certs", "/etc/kubernetes/pki", "DirectoryOrCreate")]
    old = source(1, api(1, "--oidc-ca-file=/etc/kubernetes/pki/oidc.crt", volumes=pki))
    files = {"cp1": {"/etc/kubernetes/pki/oidc.crt": "aa"}}
    assert lacks(choice(old, files=files)) == {}
    assert any(lacks(choice(old, files=files, is_old_reset_first=True)).values())


def test_no_advice_overwrites_another_nodes_file():
    old = source(1, own=kubelet(clientCAFile="/var/lib/kubelet/ca"))
    files = {"cp1": {"/var/lib/kubelet/ca": "aa"}, "cp2": {"/var/lib/kubelet/ca": "bb"}}
    (found,) = choice(old, files=files, is_old_reset_first=True).carried().omissions
    assert found.cure.startswith("On cp1, point the setting at a copy")


def test_a_nodes_own_certificate_is_never_copied_and_the_new_hosts_own_serves():
    pki = "/etc/kubernetes/pki/etcd"
    mounted = source(1, api(1, volumes=[("more", pki, "Directory")]))
    files = {"cp1": {f"{pki}/peer.key": "aa", f"{pki}/ca.key": "bb"}}
    assert choice(mounted, files=files).carried().copies == ()

    path = "/var/lib/kubelet/pki/own.crt"
    old = source(1, own=kubelet(tlsCertFile=path, resolvConf="/etc/resolv.conf"))
    files = {"cp1": {path: "aa", "/etc/resolv.conf": "a"}, "": {"/etc/resolv.conf": "b"}}
    assert lacks(choice(old, files=files)) == {f"kubelet tlsCertFile: {path}": True}
    files[""][path] = "cc"
    assert lacks(choice(old, files=files)) == {}


def test_no_api_server_is_left_without_authorization():
    old = source(1, api(1, "--authorization-config=/az/a", volumes=[("az", "/az", "Directory")]))
    built = {API_SERVER: api(1, "--authorization-mode=Node,RBAC")}
    old = replace(old, node=replace(old.node, built=built))
    without = "kube-apiserver without --authorization-mode"
    assert without in gets(choice(old, files={"cp1": {"/az/a": "aa"}}))
    assert without not in gets(choice(old))


@pytest.mark.parametrize("is_dead", [False, True])
def test_a_node_that_missed_an_upgrade_passes_on_nothing_of_its_release(is_dead):
    old = source(1, etcd(1, "--experimental-x=1", image="etcd:3.5.21-0"), is_dead=is_dead)
    chosen = choice(old, *(source(n, etcd(n, "--x=1", image="etcd:3.6.4-0")) for n in (2, 3)))
    assert gets(chosen) == {"etcd --x=1", "etcd image: etcd:3.6.4-0"}
    assert lacks(chosen) == {"etcd --experimental-x=1": not is_dead}


def test_a_sidecar_among_the_init_containers_stays_one():
    sidecar = {"name": "kms", "restartPolicy": "Always", "env": [{"name": "A", "value": "hush"}]}
    tuned = api(1)
    tuned["spec"] |= {"initContainers": [sidecar], "restartPolicy": "Always"}
    chosen = choice(source(1, tuned))
    assert chosen.carried().settings == {(API_SERVER, "spec", "initContainers"): [sidecar]}
    assert gets(chosen) == {"kube-apiserver initContainers: kms"}


def test_a_setting_can_be_left_out_unless_the_data_depends_on_it():
    own = kubelet("--v=3", "--max-pods=9", files={DEFAULTS: "A=--max-pods=9"})
    new = arrival(choice(source(1, api(1, "--v=4", "--etcd-prefix=/p"), own=own)))
    intent = Intent(
        "id", (), 1, (Replacement(None, new),), (), True, "ops", datetime(2026, 1, 1, tzinfo=UTC)
    )
    less = declined(intent, ["--v=", DEFAULTS])
    (carried,) = (each.carried for each in less.arrivals)
    assert {path[2] for path in carried.settings} == {"etcd-prefix", "max-pods"}
    assert (carried.kubelet_arguments, carried.copies) == ({"max-pods": ("9",)}, ())
    assert declined(less, ["--v=", DEFAULTS]) == less
    refused = {"prefix": "cannot do without", "--w=": "no setting", "max-pods": "kubelet's files"}
    for text, cause in refused.items():
        with pytest.raises(BadInput, match=cause):
            declined(intent, [text])


def test_a_mount_is_left_out_only_with_the_flags_that_need_it():
    new = arrival(choice(source(1, AUDITED), files={"cp1": {"/etc/audit/policy": "aa"}}))
    intent = Intent("id", (), 1, (Replacement(None, new),), (), True, "ops", datetime.now(UTC))
    with pytest.raises(BadInput, match="--audit-policy-file may need the mount"):
        declined(intent, ["mount /etc/audit"])
    assert declined(intent, ["audit"]).arrivals[0].carried.settings == {}


def test_a_moved_data_folder_is_known():
    assert choice(source(1, etcd(1, data="/ssd/etcd"))).carried().data_dir == "/ssd/etcd"
    below = etcd(1, "--data-dir=/var/lib/etcd/main/")
    assert choice(source(1, below)).carried().data_dir == "/var/lib/etcd/main"


def test_a_flag_in_a_file_comes_with_that_file_and_not_twice():
    text = "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.1 --provider-id=metal://1\n"
    own = kubelet("--node-ip=10.0.0.1", "--provider-id=metal://1", "--v=3", files={DEFAULTS: text})
    chosen = choice(source(1, own=own))
    assert gets(chosen) == {"kubelet --node-ip=10.0.0.4", "kubelet --v=3", DEFAULTS}
    assert chosen.carried().kubelet_arguments == {"v": ("3",)}


def test_the_new_hosts_own_file_is_not_overwritten():
    own = kubelet("--max-pods=150", "--v=3", files={DEFAULTS: "A=--max-pods=150 --v=3"})
    chosen = choice(source(1, own=own), kubelet=kubelet(files={DEFAULTS: "A=--max-pods=50"}))
    assert gets(chosen) == {"kubelet --v=3"}
    assert lacks(chosen) == {DEFAULTS: False, "kubelet --max-pods=150": False}


def test_a_variable_of_the_systems_is_drift_only_if_the_new_host_is_seen_to_lack_it():
    old = source(1, own=replace(kubelet(), variables={"GOGC": "80"}))
    assert lacks(choice(old)) == {"kubelet GOGC": True}
    assert lacks(choice(old, kubelet=old.node.kubelet)) == {}
    assert lacks(choice(old, kubelet=Kubelet())) == {"kubelet GOGC": False}


def test_api_servers_must_agree_on_encryption_whatever_is_accepted():
    peers = [source(2, api(2, "--encryption-provider-config=/keys")), source(3)]
    chosen = choice(source(1), *peers)
    (found,) = beyond.of_storage(chosen, chosen.carried(), peers)
    assert (bool(found.cure), found.is_acceptable) == (True, False)


def test_a_name_added_to_the_certificate_by_hand_is_drift():
    old = source(1, address="10.0.0.1")
    names = ("cp1", "kubernetes.default", "10.96.0.1", "10.0.0.1", "api.example", "k8s.corp")
    chosen = choice(replace(old, node=replace(old.node, certificate_names=names)))
    (found,) = beyond.of_certificate(chosen, ())
    assert "k8s.corp" in found.setting
    assert "certSANs" in found.cure


def test_a_zone_must_be_given_and_a_clouds_provider_id_is_only_listed():
    zoned = Node("cp1", "u", "m", (), labels={"topology.kubernetes.io/zone": "a"})
    chosen, new = choice(source(1)), Arrival("cp4", "cp4")
    assert [o.cure for o in beyond.of_node(chosen, zoned, new)] == ["Give its zone, as in --zone a"]
    assert not list(beyond.of_node(chosen, zoned, replace(new, zone="b")))
    in_a_cloud = replace(zoned, provider_id="aws:///a/i-1")
    assert [o.cure for o in beyond.of_node(chosen, in_a_cloud, new)] == ["", ""]


def test_the_patch_for_etcd_keeps_it_joining_the_cluster():
    new = arrival(choice(source(1, etcd(1, "--quota-backend-bytes=8"))))
    members = [Member(1, "cp1", ("https://10.0.0.1:2380",), ())]
    members.append(Member(4, "", ("https://10.0.0.4:2380",), (), is_learner=True))
    found = applying.patches(new, {ETCD: etcd(4, "--initial-cluster=cp4=x")}, members)
    (change,) = json.loads(found["etcd+json.json"])
    assert change["path"] == "/spec/containers/0/command"
    assert {
        "--name=cp4",
        "--quota-backend-bytes=8",
        "--initial-cluster=cp1=https://10.0.0.1:2380,cp4=https://10.0.0.4:2380",
        "--initial-cluster-state=existing",
    } < set(change["value"])


def test_what_a_new_node_lacks_is_found():
    tuned = etcd(1, "--x=1", resources={"requests": {"cpu": 0.5, "memory": "1024Mi"}})
    carried = choice(source(1, tuned, own=kubelet("--v=3", maxPods=9))).carried()
    written = etcd(4, "--x=1", resources={"requests": {"cpu": "500m", "memory": "1Gi"}})
    assert applying.lacking(carried, source(4, written, own=kubelet("--v=3", maxPods=9)).node) == []
    assert len(applying.lacking(carried, source(4).node)) == 4


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("https://10.0.0.1:2379,10.0.0.11,110.0.0.1", "https://10.0.0.4:2379,10.0.0.11,110.0.0.1"),
        ("cp1.example cp10 xcp1 etcd-cp1", "cp4.example cp10 xcp1 etcd-cp4"),
        ("[fd00::1]:2380 fd00::10", "[fd00::4]:2380 fd00::10"),
        ("master node-role.kubernetes.io/master", "next node-role.kubernetes.io/master"),
    ],
)
def test_only_whole_names_and_addresses_are_renamed(text, result):
    renames = {"10.0.0.1": "10.0.0.4", "cp1": "cp4", "fd00::1": "fd00::4", "master": "next"}
    assert renamed(text, renames) == result


def test_an_address_has_a_counterpart_only_on_its_own_network():
    assert counterpart("192.168.5.1", ["10.0.0.4", "192.168.5.4", "192.168.9.4"]) == "192.168.5.4"
    assert counterpart("192.168.5.1", ["10.0.0.4", "fd00::4"]) is None


def test_what_describes_one_machine_is_taken_out_of_a_file():
    text = "A=--node-labels=topology.kubernetes.io/zone=a,team=x --provider-id=p --v=2"
    assert flags_in([portable_text(text)]) == {"node-labels": ("team=x",), "v": ("2",)}


def test_the_plan_shows_no_secret():
    assert describe((ETCD, "env", "S3_SECRET"), {"value": "hush"}) == "etcd S3_SECRET"
    assert describe((ETCD, "flags", "s3-secret"), ["hush"]) == "etcd --s3-secret=***"
    assert "hush" not in describe((API_SERVER, "env", "HTTPS_PROXY"), {"value": "http://u:hush@p"})


def maps(values):
    return st.dictionaries(st.sampled_from("abc"), values)


nested = maps(st.recursive(st.integers(0, 2), maps, max_leaves=6))


@given(nested, nested)
def test_the_differences_turn_one_tree_into_the_other(base, actual):
    assert trees.changed(base, trees.compare(base, actual)) == actual
