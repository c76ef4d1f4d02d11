"""The wheel and the archive have every script, where the plugin looks for it."""

import sys
import tarfile
import zipfile

from tests.lab.shell import PROJECT, run

SCRIPTS = {
    path.relative_to(PROJECT).as_posix(): path.read_bytes()
    for path in PROJECT.glob("kubectl_etcd/**/*.sh")
}


def test_the_wheel_has_every_script(tmp_path):
    run(sys.executable, "-m", "uv", "build", "-q", "--wheel", "--out-dir", tmp_path, PROJECT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        found = {name: wheel.read(name) for name in wheel.namelist() if name.endswith(".sh")}
    assert found
    assert found == SCRIPTS


def test_the_archive_has_every_script_and_loads_one(tmp_path):
    run(sys.executable, PROJECT / "release/dist.py", "archive", tmp_path)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path, filter="data")
    assert {name: (tmp_path / "_internal" / name).read_bytes() for name in SCRIPTS} == SCRIPTS

    # This ssh connects to nothing, and notes what it was to run.
    (ssh := tmp_path / "ssh").write_text(f'#!/bin/sh\necho "$*" >>{tmp_path}/asked\n')
    ssh.chmod(0o755)
    words = ("snapshot", "status", "cp1.invalid:/backup.db")
    alone = {"PATH": str(tmp_path), "KUBECONFIG": "/nonexistent"}
    run(tmp_path / "kubectl-etcd", *words, env=alone, check=False)
    assert "kubectl-etcd uid" in (tmp_path / "asked").read_text()
