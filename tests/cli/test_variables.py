"""The access flags as KUBECTL_ETCD_* variables."""

import pytest

from tests.cli.plugin import run_plugin
from tests.cli.test_bad_input import KUBECONFIG
from tests.cli.test_habits import ROOT, parsed
from tests.cli.test_manners import leaves

VALUES = {
    "KUBECONFIG": "k",
    "CONTEXT": "c",
    "AS": "me",
    "AS_GROUP": "ops",
    "REQUEST_TIMEOUT": "5s",
    "PKI_DIR": "p",
    "ENDPOINTS": "a,b",
    "CACERT": "ca",
    "CERT": "crt",
    "KEY": "key",
    "HOST_ACCESS": "ssh",
    "SSH_CONFIG": "s",
    "SSH_USER": "u",
    "INVENTORY": "i",
}


@pytest.fixture
def kubeconfig(tmp_path):
    (tmp_path / "config").write_text(KUBECONFIG % (", insecure-skip-tls-verify: true", ""))
    return str(tmp_path / "config")


def test_every_command_has_these_variables_and_none_that_could_consent():
    for name, command in leaves(ROOT):
        variables = {own.envvar for own in command.params if own.envvar}
        assert variables == {f"KUBECTL_ETCD_{name}" for name in VALUES}, name


@pytest.mark.parametrize("name", VALUES)
def test_a_variable_is_its_flag(name, monkeypatch):
    def values(line):
        return {k: list(v) if isinstance(v, tuple) else v for k, v in parsed(line)[1].items()}

    expected = values(f"status --{name.lower().replace('_', '-')} {VALUES[name]}")
    assert values("status") != expected
    monkeypatch.setenv(f"KUBECTL_ETCD_{name}", VALUES[name])
    assert values("status") == expected


def test_a_flag_wins_and_an_error_names_the_variable_only_if_it_is_in_use(kubeconfig):
    variables = {"KUBECTL_ETCD_KUBECONFIG": kubeconfig, "KUBECTL_ETCD_CONTEXT": "old"}
    said = run_plugin("defrag", **variables).stderr
    assert "has no context 'old'" in said
    assert "--context comes from KUBECTL_ETCD_CONTEXT." in said
    said = run_plugin("defrag", "--context", "new", **variables).stderr
    assert "has no context 'new'" in said
    assert "KUBECTL_ETCD_CONTEXT" not in said


def test_in_a_hook_the_context_holds_unless_another_kubeconfig_is_named(kubeconfig):
    told = {"KUBECONFIG": kubeconfig, "KUBECTL_ETCD_CONTEXT": "old", "KUBECTL_ETCD_EVENT": "joined"}
    assert "has no context 'old'" in run_plugin("defrag", **told).stderr
    assert "Context 'prod'" in run_plugin("defrag", "--kubeconfig", kubeconfig, **told).stderr


def test_a_child_does_not_inherit_a_variable_that_lost_to_a_flag(tmp_path):
    login = f"exec: {{apiVersion: client.authentication.k8s.io/v1, command: {tmp_path}/login}}"
    (tmp_path / "config").write_text(KUBECONFIG % ("", login))
    (tmp_path / "login").write_text(f"#!/bin/sh\nenv >{tmp_path}/seen; exit 1\n")
    (tmp_path / "login").chmod(0o755)
    variables = {"KUBECTL_ETCD_KUBECONFIG": "/other", "KUBECTL_ETCD_SSH_USER": "ops"}
    run_plugin("defrag", "--kubeconfig", tmp_path / "config", **variables)
    seen = [line for line in (tmp_path / "seen").read_text().splitlines() if "KUBECTL_ETCD" in line]
    assert seen == ["KUBECTL_ETCD_SSH_USER=ops"]
