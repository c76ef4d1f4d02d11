"""`check --offline`, on files as people save them. Ansible is the real one."""

import codecs
import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from tests.cli.plugin import run_plugin

WITH_ANSIBLE = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
INI = """\
# The control planes are in etcd by accident.
[all]
e1 ansible_host=192.0.2.1 zone=a
e2 ansible_host=192.0.2.2 zone=a etcd_member_name=etcd1
m1 ansible_host=192.0.2.3 zone=b
m2 ansible_host=192.0.2.4 zone=c

[kube-master]
m1
m2

[etcd]
e1
e2

[etcd:children]
kube-master

[calico_rr]
"""
FOUND = {"even-members", "duplicate-name", "mixed-topology", "zone-loss"}
LISTING = {
    "_meta": {"hostvars": {"e2": {"etcd_member_name": {"__ansible_unsafe": "etcd1"}}}},
    "etcd": {"hosts": ["e1", "e2"], "children": ["kube-master"], "vars": {"zone": "a"}},
    "kube-master": {"hosts": ["m1", "m2"], "vars": {"zone": "{{ inventory_hostname }}"}},
    "calico_rr": [],
}
SAVINGS = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


def check(flag, path, code, search=WITH_ANSIBLE):
    done = run_plugin("check", "--offline", flag, path, "-o", "json", PATH=search)
    assert done.returncode == code, done.stderr
    document = json.loads(done.stdout)
    if code != 2:
        return document
    assert document["message"] in done.stderr
    return document["message"]


def ids(report):
    return {finding["id"] for finding in report["findings"]}


def kops(members, zones="abc"):
    subnets = [{"name": f"net-{zone}", "zone": zone} for zone in "abc"]
    listed = [{"name": name, "instanceGroup": group} for name, group in members]
    spec = {"subnets": subnets, "etcdClusters": [{"name": "main", "etcdMembers": listed}]}
    groups = [
        {"kind": "InstanceGroup", "metadata": {"name": f"g{n}"}, "spec": {"subnets": [f"net-{z}"]}}
        for n, z in enumerate(zones, 1)
    ]
    return yaml.safe_dump_all([{"kind": "Cluster", "spec": spec}, None, *groups])


@pytest.mark.parametrize("saving", SAVINGS)
def test_an_inventory_gives_one_result_however_it_was_saved(tmp_path, saving):
    (path := tmp_path / "hosts.ini").write_bytes(SAVINGS[saving](INI))
    report = check("--inventory", path, 3)
    assert ids(report) == FOUND
    assert [member["host"] for member in report["layouts"][0]["members"]] == [
        "e1",
        "e2",
        "m1",
        "m2",
    ]
    assert report["layouts"][0]["fatalZones"] == ["a"]


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_saved_listing_needs_no_ansible(tmp_path, saving):
    (path := tmp_path / "listing").write_bytes(SAVINGS[saving](json.dumps(LISTING, indent=1)))
    report = check("--inventory", path, 3, search="/nonexistent")
    assert ids(report) == FOUND
    assert [m["zone"] for m in report["layouts"][0]["members"]] == ["a", "a", "m1", "m2"]


@pytest.mark.parametrize("search", [WITH_ANSIBLE, "/usr/bin:/bin"], ids=["ansible", "alone"])
def test_a_dynamic_inventory_is_run(tmp_path, search):
    listing = json.dumps({"etcd": ["e1", "e2", "e3"], "_meta": {"hostvars": {}}})
    (path := tmp_path / "cloud").write_text(f"#!/bin/sh\necho '{listing}'\n")
    path.chmod(0o755)
    assert check("--inventory", path, 0, search)["layouts"][0]["faultTolerance"] == 1


def test_a_folder_with_yaml_and_group_vars_is_read_by_ansible(tmp_path):
    hosts = {"etcd": {"hosts": dict.fromkeys(("e1", "e2", "e3"))}, "kube_node": {"hosts": None}}
    (tmp_path / "hosts.yaml").write_text(yaml.safe_dump({"all": {"children": hosts}}))
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/etcd.yml").write_text("node_labels: {topology.kubernetes.io/zone: a}")
    assert ids(check("--inventory", tmp_path, 0)) == {"zone-loss"}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[etcd:children]\nmasters\n[a]\nh\n", "the child masters"),
        ("[kube_control_plane]\nm1 ip=192.0.2.1\n[etcd]\nml\n", "has ml, with no address"),
        ("[kube_control_plane]\nm1\n[etcd]\n", "has no member"),
    ],
)
def test_a_reference_that_leads_nowhere_is_an_error(tmp_path, text, says):
    (path := tmp_path / "hosts.ini").write_text(text)
    (finding,) = check("--inventory", path, 3)["findings"]
    assert (finding["id"], says in finding["message"]) == ("dangling-reference", True)


@pytest.mark.parametrize(
    ("members", "zones", "found", "code"),
    [
        ([("a", "g1"), ("b", "g2"), ("c", "g3")], "abc", set(), 0),
        # Members count, not zones.
        ([("a", "g1"), ("b", "g2"), ("c", "g3")], "aab", {"zone-loss"}, 0),
        (
            [("a", "g1"), ("b", "g2"), ("c", "g3"), ("d", "g4")],
            "abca",
            {"even-members", "zone-loss"},
            0,
        ),
        ([("a", "g1"), ("a", "g2"), ("c", "g3")], "abc", {"duplicate-name"}, 3),
        ([("a", "g1"), ("b", "g2"), ("c", "g9")], "abc", {"dangling-reference", "zone-unknown"}, 3),
        ([("a", "g1"), ("b", "g2"), ("c", "g3")], "abz", {"dangling-reference", "zone-unknown"}, 3),
        ([("a", "g1"), ("b", "g2"), ("c", "g3")], "", {"not-checked"}, 0),
    ],
)
def test_a_kops_spec_is_judged(tmp_path, members, zones, found, code):
    (path := tmp_path / "kops.yaml").write_bytes(SAVINGS["crlf"](kops(members, zones)))
    assert ids(check("--kops", path, code)) == found


def test_it_prints_what_a_layout_survives(tmp_path):
    (path := tmp_path / "kops.yaml").write_text(
        kops([("a", "g1"), ("b", "g2"), ("c", "g3")], "aab")
    )
    lines = run_plugin("check", "--offline", "--kops", path).stdout.splitlines()
    assert lines[1].split(None, 3) == ["main", "3", "2", "1 failure; not the loss of a"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("flag", "name", "data", "says"),
    [
        ("--kops", "k.yaml", BOMB.encode(), "aliases written out"),
        ("--inventory", "h.yaml", BOMB.encode(), "aliases written out"),
        ("--kops", "k.yaml", b"a: &a [*a]", "its own anchor"),
        ("--kops", "k.yaml", b"[" * 150 + b"]" * 150, "100 deep"),
        ("--kops", "k.yaml", b"#" * (2 * 1024**2 + 1), "limit of 2 MiB"),
        ("--kops", "k.yaml", b"kind: Cluster\nspec: {etcdClusters: [3]}", "wrong type"),
        ("--kops", "k.yaml", b"kind: Pod", "no kops Cluster"),
        ("--kops", "k.yaml", b"a: b: c", "at line 1"),
        ("--inventory", "h.json", b'{"_meta": ', "not valid JSON"),
        ("--inventory", "h.json", b'{"_meta": {}, "etcd": {"hosts": 3}}', "not in the form"),
        ("--inventory", "h.ini", b"[etcd]\ncaf\xe9\n", "not UTF-8 text, at line 2"),
        ("--inventory", "h.ini", b"[etcd]\ne1 ip\n", "key=value"),
        ("--inventory", "h.yaml", b"etcd: {hosts: {a: }}\n---\nx: {}\n", "single document"),
        ("--inventory", "h.ini", b" \n", "is empty"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(tmp_path, flag, name, data, says):
    (path := tmp_path / name).write_bytes(data)
    assert says in check(flag, path, 2)


def test_without_ansible_or_a_file_it_says_what_is_missing(tmp_path):
    (path := tmp_path / "hosts.ini").write_text(INI)
    assert "Install ansible-core" in check("--inventory", path, 2, search="/nonexistent")
    assert "--inventory or --kops" in run_plugin("check", "--offline").stderr
