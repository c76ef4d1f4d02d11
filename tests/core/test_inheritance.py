"""Which files and static pods a new node gets."""

from dataclasses import replace

import pytest

from kubectl_etcd.core.inheritance import flag_files, inheritance, shared_pki, volume_folders
from kubectl_etcd.core.model.nodes import Volume
from tests import world


def hosts(donor, successor=None):
    return (
        world.host("cp1", {"host": donor}, installed=True),
        world.host("cp4", {"host": successor or {}}, installed=False),
    )


def test_a_flags_path_is_found_on_the_host_through_its_volume():
    config = world.config({"flags": {"audit-policy-file": "/policy/audit.yaml"}})
    config = replace(config, extra_volumes=(Volume("/srv/k8s", "/policy"),))
    assert flag_files(config) == ["/srv/k8s/audit.yaml"]


def test_logs_and_a_nodes_own_credentials_are_never_copied():
    flags = {
        "audit-log-path": "/srv/audit/log",
        "tls-cert-file": "/etc/kubernetes/pki/apiserver.crt",
        "kubeconfig": "/etc/kubernetes/scheduler.conf",
    }
    volumes = ["/srv/audit", "/etc/kubernetes", "/usr/share/ca-certificates", "/etc/kubernetes/enc"]
    config = world.config({"flags": flags, "volumes": volumes})
    assert (flag_files(config), volume_folders(config)) == ([], ["/etc/kubernetes/enc"])


def test_only_what_the_new_node_lacks_is_copied():
    config = world.config({"volumes": ["/etc/x"]})
    donor = {"files": {"/etc/x/a": "1", "/etc/x/b": "1", "/etc/xy": "1"}}
    found = inheritance(config, *hosts(donor, {"files": {"/etc/x/b": "its own"}}))
    assert (set(found.files), found.missing) == ({*shared_pki(config), "/etc/x/a"}, ())


@pytest.mark.parametrize(
    ("addon", "is_copied"),
    [
        (
            {"text": "address: 10.0.0.100", "host_paths": ("/etc/kubernetes/super-admin.conf",)},
            True,
        ),
        ({"text": "bind: 10.0.0.1"}, False),
        ({"text": "name: cp1"}, False),
        ({"text": "name: cp10"}, True),
        ({"text": "vip", "interface": "bond0"}, False),
        ({"text": ""}, False),
    ],
)
def test_a_static_pod_is_copied_only_if_nothing_ties_it_to_its_host(addon, is_copied):
    found = inheritance(world.CONFIG, *hosts({"addons": [{"file": "vip.yaml", **addon}]}))
    assert (len(found.addons), len(found.left_behind)) == ((1, 0) if is_copied else (0, 1))
