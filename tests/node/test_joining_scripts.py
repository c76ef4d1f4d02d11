"""What a join sends to a host, run here with the host's folders moved into a temporary one."""

import re

import pytest

from kubectl_etcd.core.model.hosts import Addon
from kubectl_etcd.node import belongings, join
from kubectl_etcd.node.kubectl import Client
from tests.hosts.test_hosts import Inline, Shell

AWKWARD = "a '\"`$(b);\\ *é"
FOLDERS = re.compile(r"/etc/kubernetes/manifests|/(var/lib|run)/kubectl-etcd")


class Moved(Shell):
    def __init__(self, root):
        self.root = root

    def moved(self, text):
        return FOLDERS.sub(lambda found: f"{self.root}{found[0]}", text)

    def argv(self, script):
        return super().argv(self.moved(script))


class JobRunner(Moved):
    """Runs a job at once, without systemd."""

    def run(self, script, seconds=30, stdin=b"", **variables):
        assert script.name == "jobs/start"
        return super().run(Inline(stdin.decode()))


@pytest.fixture
def program(tmp_path, monkeypatch):
    def install(name, text):
        (path := tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    return install


def test_kubeadm_finds_its_files_as_they_were_given_and_they_go_afterwards(tmp_path, program):
    inputs, seen = tmp_path / join.INPUT_DIR.lstrip("/"), tmp_path / "seen"
    program("kubeadm", f"cp -r {inputs} {seen}")
    patches = {"etcd+json.json": f"{AWKWARD}\n\n" * 99, "empty+merge.json": ""}
    given = join.Inputs(f"{AWKWARD}\n", "discovery", (), (), "", is_in_use=False)
    join.start(JobRunner(tmp_path), given, patches, "")
    assert {path.name: path.read_text() for path in (seen / "patches").iterdir()} == patches
    assert (seen / "config").read_text() == given.configuration
    assert (seen / "discovery").read_text() == given.discovery
    assert not inputs.exists()


@pytest.mark.parametrize("variables", [{}, {"NO_PROXY": "", "HTTPS_PROXY": f" {AWKWARD}=c "}])
def test_kubectl_gets_its_variables_and_the_body(tmp_path, program, variables):
    program("kubectl", f'printf %s "${{HTTPS_PROXY-}}" >{tmp_path}/proxy; cat')
    assert Client(Shell(), "/admin.conf", variables).create("/api", {"a": 1}).body == {"a": 1}
    assert (tmp_path / "proxy").read_text() == variables.get("HTTPS_PROXY", "")


def test_static_pods_come_back_with_their_modes_and_without_super_admin_conf(tmp_path):
    (kept := tmp_path / "var/lib/kubectl-etcd/addons").mkdir(parents=True)
    text = "path: /etc/kubernetes/{}.conf\r\n\n"
    (kept / "kube vip.yaml").write_bytes(text.format("super-admin").encode())
    (kept / "kube vip.yaml").chmod(0o640)
    (kept / "binary").write_bytes(b"\xff\0")
    (kept / "empty").touch()
    belongings.install_addons(Moved(tmp_path), [Addon("new.yaml", text.format("super-admin"))])
    folder, edited = tmp_path / "etc/kubernetes/manifests", text.format("admin").encode()
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {
        "kube vip.yaml": edited,
        "new.yaml": edited,
        "binary": b"\xff\0",
        "empty": b"",
    }
    assert (folder / "kube vip.yaml").stat().st_mode & 0o777 == 0o640
    assert not kept.exists()
