"""What people type from etcdctl and kubectl works, or names the right command."""

import shlex

import pytest
from typer.main import get_command

from kubectl_etcd.cli import command_line, habits
from kubectl_etcd.cli.commands import app
from kubectl_etcd.core.errors import BadInput
from tests.cli.plugin import run_plugin

ROOT = get_command(app)


def words_for(line):
    return habits.words_for(ROOT, command_line.read(ROOT, shlex.split(line)))


def answer_to(line):
    with pytest.raises(BadInput) as raised:
        words_for(line)
    return str(raised.value)


def parsed(line):
    """The real parser's values, for the words after `kubectl etcd`."""
    found = command_line.read(ROOT, words_for(line))
    return found.path, found.command.make_context("", list(found.words[len(found.path) :])).params


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--context prod status", "status --context prod"),
        ("--context remove --as=check status -w", "status --context remove --as=check -w"),
        ("snapshot -y --context a save b.db", "snapshot save -y --context a b.db"),
        ("status -o=json", "status -o json"),
        ("remove -- -o=json", "remove -- -o=json"),
        ("remove cp1 --hook --force", "remove cp1 --hook --force"),
        ("remove status", "remove status"),
        ("version", "--version"),
        ("version --client", "--version"),
        ("help", "--help"),
        ("help snapshot save", "snapshot save --help"),
        ("alarm help", "alarm --help"),
        ("defrag cp1 -h", "defrag --help"),
    ],
)
def test_it_works(typed, meant):
    assert words_for(typed) == meant.split()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("restore", "snapshot restore FILE"),
        ("restore 'a b.db' --data-dir /new --context a", "snapshot restore 'a b.db' --context a"),
        ("backup b.db", "snapshot save b.db"),
        ("snapshot verify b.db", "snapshot status b.db"),
        ("member list -w table", "status"),
        ("--endpoints 127.0.0.1 member list", "status --endpoints 127.0.0.1"),
        ("member remove a3 --yes", "remove a3"),
        ("member add cp4 --peer-urls https://cp4:2380 --learner", "add cp4"),
        ("endpoint health --cluster", "status"),
        ("endpoint hashkv", "check"),
        ("health", "status"),
        ("get nodes -o wide", "status -o wide"),
        ("get alarms", "alarm list"),
        ("delete", "remove TARGET"),
        ("delete node cp1 --dry-run=server", "remove cp1 --dry-run"),
        ("delete node/cp1", "remove cp1"),
        ("remove node cp1", "remove cp1"),
        ("remove cp1 cp2", "remove TARGET"),
        ("compact 5000", "defrag --compact"),
        ("defrag cp1 --compact -y", "defrag --compact"),
        ("check cp1", "check"),
        ("status cp1", "status"),
        ("recover cp1", "recover --from cp1"),
        ("recover --from cp1 cp2", "recover --from cp1"),
    ],
)
def test_it_names_the_right_command(typed, meant):
    assert answer_to(typed).endswith(f":\n  kubectl etcd {meant}")


def test_every_command_that_is_named_parses():
    named = {answer_to(" ".join(own)).partition("\n  kubectl etcd ")[2] for own in habits.COMMANDS}
    assert len(named) > 10
    for line in named - {""}:
        assert line.startswith(" ".join(parsed(line)[0]))


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("remove cp1 --force", "--accept GUARD"),
        ("remove cp1 --dry-run=client", "takes no value"),
        ("status -w table", "-o json"),
        ("alarm list --write-out=json", "-o json"),
        ("defrag --cluster", "Every member"),
        ("-n kube-system status", "no namespace"),
        ("status --command-timeout 5s", "--request-timeout"),
        ("get /registry --prefix", "etcdctl"),
        ("delete /registry/pods", "etcdctl"),
        ("del cp1", "etcdctl"),
        ("delete pod web", "Only members"),
        ("delete pod/web", "Only members"),
        ("--context prod", "A command is missing"),
        ("statsu", "Did you mean 'status'?"),
        ("alarm lst", "Did you mean 'list'?"),
    ],
)
def test_it_is_explained_and_nothing_is_offered_to_run(typed, hint):
    assert hint in answer_to(typed)
    assert "\n  kubectl" not in answer_to(typed)


@pytest.mark.parametrize(
    "typo", ["restor", "restart", "remote", "rename", "repair", "about", "snapshot restart"]
)
def test_a_typo_is_never_taken_for_a_change(typo):
    assert "The commands are" in answer_to(typo)


def test_the_program_itself_does_so():
    named = run_plugin("--context", "prod", "restore", "b.db")
    assert (named.returncode, named.stdout) == (2, "")
    assert named.stderr.endswith("  kubectl etcd snapshot restore b.db --context prod\n")
    assert "/nowhere is not a file" in run_plugin("--kubeconfig", "/nowhere", "status").stderr
    assert run_plugin("version").stdout == run_plugin("--version").stdout
