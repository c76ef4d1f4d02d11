"""Help, the version and completion."""

import re
import shlex
import subprocess
from importlib import metadata

import pytest
from typer.main import get_command

from kubectl_etcd.cli.commands import app
from kubectl_etcd.cli.help import EXAMPLES
from tests.cli.plugin import PLUGIN, run_plugin

COMPLETER = PLUGIN.with_name("kubectl_complete-etcd")


def complete(*words):
    env = {"KUBECONFIG": "/nonexistent", "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([COMPLETER, *words], capture_output=True, text=True, env=env, check=True)
    return [line.partition("\t")[0] for line in done.stdout.splitlines()], done.stderr


def leaves(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaves(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_the_version_is_the_packages():
    assert run_plugin("--version").stdout == f"kubectl etcd v{metadata.version('kubectl-etcd')}\n"


def test_every_command_has_examples_that_it_would_take():
    commands = dict(leaves(get_command(app)))
    assert set(commands) == set(EXAMPLES)
    for name, command in commands.items():
        text = command.get_help(command.context_class(command, info_name=f"kubectl etcd {name}"))
        assert "None" not in text
        for example in EXAMPLES[name]:
            assert f"\n  kubectl etcd {example}\n" in text
            command.make_context(name, shlex.split(example.removeprefix(name)))


def test_help_says_kubectl_etcd_and_fits_80_columns():
    text = run_plugin("replace", "--help", COLUMNS="80").stdout
    assert "Usage:\n  kubectl etcd replace" in text
    assert "kubectl etcd replace cp1=cp4 cp2=cp5 cp3=cp6" in text
    assert max(map(len, text.splitlines())) <= 80


def test_help_and_completion_load_neither_kubernetes_nor_grpc():
    for imports in (run_plugin("--help", PYTHONPROFILEIMPORTTIME="1").stderr, complete("")[1]):
        loaded = set(re.findall(r"(?m)\| +(\w+)$", imports))
        assert "typer" in loaded
        assert not loaded & {"kubernetes", "grpc"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["re"], ["remove", "replace", "recover", ":4"]),
        (["snapshot", "s"], ["save", "status", ":4"]),
        (["snapshot", "save", ""], [":0"]),
        (["defrag", "--co"], ["--compact", "--context", ":4"]),
        (["remove", "cp1", "--accept", "dr"], ["drain-data", ":4"]),
        (["remove", "--accept=unf"], ["unfenced", ":4"]),
        (["status", "-o", ""], ["wide", "json", "yaml", ":4"]),
        (["status", "--kubeconfig", ""], [":0"]),
        (["--context", "check", "snapshot", "save", ""], [":0"]),
        # With no cluster there are no nodes, and no error either.
        (["remove", "--yes", ""], [":4"]),
    ],
)
def test_completion(words, expected):
    assert complete(*words)[0] == expected
