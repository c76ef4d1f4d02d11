"""With -o json or yaml, every command prints exactly one document, however it ends."""

import json
import signal
import socket

import pytest
import yaml

from tests.cli.plugin import run_plugin, start_plugin
from tests.cli.test_bad_input import KUBECONFIG
from tests.cli.test_habits import ROOT
from tests.cli.test_manners import leaves
from tests.schemas import validated

ARGUMENTS = {
    "remove": "cp1",
    "replace": "cp1",
    "set-endpoint": "api.example.com:6443",
    "recover": "--from cp1",
    **dict.fromkeys(("snapshot save", "snapshot status", "snapshot restore"), "b.db"),
}


def only_document(text):
    (document,) = yaml.safe_load_all(text)
    return validated(json.dumps(document))


@pytest.mark.parametrize("name", [name for name, _ in leaves(ROOT)])
def test_a_bad_access_flag(name):
    words = f"{name} {ARGUMENTS.get(name, '')} --ssh-config /nonexistent -o json".split()
    done = run_plugin(*words)
    result = json.loads(done.stdout)
    assert (done.returncode, result["kind"], result["outcome"]) == (2, "Result", "bad-input")
    assert result["message"] in done.stderr


@pytest.mark.parametrize(
    ("line", "kind", "cause"),
    [
        ("remove cp1 -o yaml", "Result", "KUBECONFIG names"),
        ("alarm list --output=yaml", "Result", "KUBECONFIG names"),
        ("snapshot status /nonexistent -ojson", "Result", "Cannot read"),
        ("replace cp1 cp2 --dry-run -o json", "Plan", "OLD=NEW"),
        ("remove cp1 -yo json --timeout soon", "Result", "is not a time"),
        ("remove -o json", "Result", "Missing argument"),
        ("status --colour -o yaml", "Result", "No such option"),
        ("-o json member list", "Result", "kubectl etcd status"),
    ],
)
def test_other_bad_input(line, kind, cause):
    done = run_plugin(*line.split())
    result = only_document(done.stdout)
    assert (done.returncode, result["kind"], result["outcome"]) == (2, kind, "bad-input")
    assert cause in result["message"]


@pytest.mark.parametrize("command", ["defrag", "alarm list", "status", "check"])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_signal(command, ending, tmp_path):
    # A background job would ignore SIGINT, and hand that on.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = (KUBECONFIG % ("", "")).replace(":1", f":{silent.getsockname()[1]}")
        (tmp_path / "config").write_text(config)
        flags = ("--kubeconfig", tmp_path / "config", "--host-access", "none", "-o", "json")
        with start_plugin(*command.split(), *flags) as process:
            signal.signal(signal.SIGINT, before)
            silent.settimeout(60)
            with silent.accept()[0]:
                process.send_signal(ending)
                out, _ = process.communicate(timeout=60)
    result = validated(out)
    assert (process.returncode, result["outcome"], result["message"]) == (
        1,
        "failed",
        "Interrupted.",
    )


@pytest.mark.parametrize("command", ["defrag", "alarm list"])
def test_a_broken_installation(command, tmp_path):
    (tmp_path / "cryptography.py").write_text("raise OSError('libssl is missing')")
    with start_plugin(*command.split(), "-o", "json", PYTHONPATH=str(tmp_path)) as process:
        out, err = process.communicate(timeout=60)
    result = validated(out)
    assert (process.returncode, result["outcome"]) == (1, "failed")
    assert result["message"].startswith("This is a fault in kubectl etcd: OSError: libssl is")
    assert err.endswith(f"{result['message']}\n")
