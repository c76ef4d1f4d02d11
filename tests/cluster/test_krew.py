"""The archive, installed by the real krew."""

import os
import sys

import pytest
import yaml

from tests.cluster.desk import Desk
from tests.install.programs import krew
from tests.lab.shell import PROJECT, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    for what in ("archive", "manifest"):
        run(sys.executable, PROJECT / "release/dist.py", what, dist, env={"RELEASE_URL": ""})
    return dist, krew()


def test_what_krew_installs_needs_no_python_and_replaces_a_node(built, desk, tmp_path):
    (dist, installer), root = built, tmp_path / "krew"
    (platform,) = yaml.safe_load((dist / "etcd.yaml").read_text())["spec"]["platforms"]
    (archive,) = dist.glob("kubectl-etcd_*_linux_*.tar.gz")
    assert platform["uri"] == archive.as_uri()
    # krew fetches only over HTTP, and checks a local archive against the manifest all the same.
    words = (installer, "install", f"--manifest={dist / 'etcd.yaml'}", f"--archive={archive}")
    run(*desk.lab.desk_command("env", f"KREW_ROOT={root}", "KREW_NO_UPGRADE_CHECK=1", *words))

    os.symlink(root / "bin/kubectl-etcd", completer := tmp_path / "kubectl_complete-etcd")
    assert run("env", "-i", completer, "sta").stdout.split()[0] == "status"
    installed = Desk(desk.lab, plugin=root)
    for way in ((), desk.pki):
        assert installed.status(*way)["quorum"]["healthy"] == 3
    seen = tmp_path / "libraries"
    installed.change(
        "replace", "cp3", "--with", "cp4", "--hook", f'echo "$LD_LIBRARY_PATH" >{seen}'
    )
    assert str(root) not in seen.read_text()
    installed.assert_control_plane("cp1", "cp2", "cp4")
