"""The wheel and a git address, each installed outside the checkout and run on real etcd."""

import json
import re
import sys
import tomllib

import pytest

from tests.etcd.loopback import loopback_cluster
from tests.install.programs import from_conda
from tests.lab.shell import PROJECT, run

DECLARED = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["requires-python"]
_lowest, _beyond = map(int, re.fullmatch(r">=3\.(\d+),<3\.(\d+)", DECLARED).groups())
LOWEST, HIGHEST = f"3.{_lowest}", f"3.{_beyond - 1}"
UV = (sys.executable, "-m", "uv")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    run(*UV, "build", "-q", "--wheel", "--out-dir", folder, PROJECT)
    # Of the files as they are now, which may not be committed.
    (repository := folder / "repository").mkdir()
    names = ("kubectl_etcd", "pyproject.toml", "README.md", "LICENSE", ".gitignore")
    run("cp", "-r", *(PROJECT / name for name in names), repository)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (("init",), ("add", "."), (*author, "commit", "-m", "All")):
        run("git", *words, cwd=repository)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+{repository.as_uri()}"}


def install(installer, python, source, home):
    if installer == "pip":
        run(python, "-m", "venv", home)
        run(home / "bin/pip", "install", "-q", source, cwd=home)
    elif installer == "pipx":
        folders = {
            "PIPX_HOME": f"{home}/pipx",
            "PIPX_BIN_DIR": f"{home}/bin",
            "PIPX_MAN_DIR": f"{home}/man",
        }
        run(
            sys.executable,
            "-m",
            "pipx",
            "install",
            "--python",
            python,
            source,
            env=folders,
            cwd=home,
        )
    else:
        folders = {"UV_TOOL_DIR": f"{home}/uv", "UV_TOOL_BIN_DIR": f"{home}/bin"}
        run(*UV, "tool", "install", "--python", python, source, env=folders, cwd=home)


@pytest.mark.parametrize(
    ("installer", "source", "version"),
    [("pip", "wheel", LOWEST), ("uv", "git", HIGHEST), ("pipx", "wheel", HIGHEST)],
)
def test_what_is_installed_moves_a_leader(installer, source, version, sources, tmp_path):
    install(installer, from_conda("python", version), sources[source], tmp_path)
    with loopback_cluster(tmp_path) as etcd:

        def plugin(*words):
            argv = (tmp_path / "bin/kubectl-etcd", *words, "-o", "json", *etcd.flags)
            return json.loads(run(*argv, cwd=tmp_path, env={"KUBECONFIG": "/nonexistent"}).stdout)

        before = plugin("status")["leader"]
        assert plugin("move-leader", "--yes")["outcome"] == "done"
        assert plugin("status")["leader"] not in (before, None)
    assert "status" in run(tmp_path / "bin/kubectl_complete-etcd", "st").stdout


def test_the_release_workflow_passes_actionlint():
    checked = run(
        from_conda("actionlint", "1.7"), PROJECT / ".github/workflows/release.yaml", check=False
    )
    assert (checked.returncode, checked.stdout) == (0, "")
