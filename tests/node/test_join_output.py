"""What hosts print about their settings, and about a join that is tried."""

import base64

import pytest

from kubectl_etcd.node import dry_run, settings
from kubectl_etcd.node.kubectl import answer_in

POD = "metadata: {name: etcd}\nspec: {containers: [{name: etcd, command: [etcd, --v=%d]}]}\n"
DROP_INS = "/etc/systemd/system/kubelet.service.d"


def report(*lines, **files):
    sent = (
        f"{kind.replace('_', '-')}\t{base64.b64encode(text.encode()).decode()} {path}"
        for kind, each in files.items()
        for path, text in each.items()
    )
    return "\n".join((*lines, *sent))


@pytest.mark.parametrize(
    "saved",
    [str, lambda text: text.replace("\n", "\r\n"), "\ufeff{}".format, "---\n{}---\n".format],
)
def test_a_manifest_is_read_as_people_save_it(saved):
    found = settings.parse(report(manifest={"/m/etcd.yaml": saved(POD % 1)})).node.manifests
    assert found["etcd"]["spec"]["containers"][0]["command"] == ["etcd", "--v=1"]


def test_what_is_no_pod_is_kept_and_not_compared():
    files = {"/m/a": "{{", "/m/b": "- 1", "/m/c": "metadata: {name: etcd}", "/m/d": ""}
    found = settings.parse(report(manifest=files))
    assert (found.node.manifests, set(found.files)) == ({}, set(files))


def test_of_two_files_for_one_pod_kubeadms_counts_and_one_that_differs_is_named():
    files = {"/m/etcd.yaml": POD % 1, "/m/etcd.yaml.bak": POD % 2, "/m/same": POD % 1}
    found = settings.parse(report(manifest=files)).node
    assert found.manifests["etcd"]["spec"]["containers"][0]["command"][1] == "--v=1"
    assert found.differing_copies == ("/m/etcd.yaml.bak",)


def test_a_stopped_kubelets_flags_come_from_its_files_and_a_running_ones_from_its_process():
    files = {
        "variables": {"/etc/default/kubelet": '# A=--v=9\nA="--v=2 \\\n  --max-pods 5"\n'},
        "drop_in": {f"{DROP_INS}/10-kubeadm.conf": "", f"{DROP_INS}/20-own.conf": "[Service]"},
    }
    stopped = settings.parse(report(**files)).node.kubelet
    assert stopped.flags == {"v": ("2",), "max-pods": ("5",)}
    assert set(stopped.files) == {"/etc/default/kubelet", f"{DROP_INS}/20-own.conf"}
    running = settings.parse(report("word\tkubelet", "word\t--v=4", **files)).node.kubelet
    assert running.flags == {"v": ("4",)}


def test_only_ports_that_a_reset_frees_are_excused():
    listeners = [
        'LISTEN 0 4096 *:6443 *:* users:(("haproxy",pid=1,fd=3))',
        'LISTEN 0 4096 10.0.0.1:6443 *:* users:(("kube-apiserver",pid=2,fd=3))',
        'LISTEN 0 4096 [::1]:2379 *:* users:(("etcd",pid=3,fd=3))',
        "LISTEN 0 4096 *:10250 *:*",
    ]
    assert dry_run.own_ports(listeners) == {"Port-2379"}


def test_kubeadms_errors_are_read_and_its_warnings_are_not():
    log = "\t[WARNING Swap]: on\n\t[ERROR ImagePull]: a\n\t[ERROR ImagePull]: b\n[ERROR Mem]: low"
    assert dry_run.errors_in(log) == {"ImagePull": "a (and 1 more)", "Mem": "low"}


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("{}", ""),
        ("\nError from server (Forbidden): no\n", "Forbidden"),
        ("\nerror: You must be logged in to the server (Unauthorized)\n", "Unauthorized"),
        ("\nUnable to connect to the server: Forbidden\n", "Failed"),
        ("", "Failed"),
    ],
)
def test_an_answer_of_the_api_differs_from_a_failure_to_reach_it(output, reason):
    assert answer_in(output).reason == reason
