"""Bad input that shows before any cluster is asked. Each gets one message and exit code 2."""

import pytest

from kubectl_etcd.cli.flags import change, duration
from tests.cli.plugin import run_plugin
from tests.pki import issue, make_pki

KUBECONFIG = """
current-context: prod
contexts: [{name: prod, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"%s}}]
users: [{name: u, user: {%s}}]
"""


def assert_bad(cause, *words):
    done = run_plugin(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("status", "KUBECONFIG names /nonexistent"),
        ("status --kubeconfig /", "is not a file"),
        ("status --endpoints http://127.0.0.1", "is not an address"),
        ("status --ssh-config /nonexistent", "does not exist"),
        ("status --cacert /dev/null", "Give all of"),
        ("status --pki-dir /nonexistent", "is not a folder"),
        ("remove cp1 --force", "No such option"),
        ("remove cp1 --accept everything", "there is no guard"),
        ("remove cp1 --timeout soon", "is not a time"),
        ("replace cp1 --with cp4 --in-place", "not both"),
        ("replace cp1 --with=", "is empty"),
        ("add cp4 cp4", "named twice"),
        ("add cp4 cp5 --zone a", "write HOST=VALUE"),
        ("add cp4 --address cp4=somewhere", "is not an IP address"),
        ("replace cp1 cp2", "as OLD=NEW"),
        ("replace cp1=cp4 --with cp5", "as OLD=NEW"),
        ("replace cp1=cp4 cp2=", "is empty"),
        ("replace cp1=cp4 cp2=cp4", "named twice"),
        ("remove cp1 --hook=", "--hook is empty"),
        ("defrag --hook true", "No such option: --hook"),
        ("set-endpoint api.example.com:port", "is not HOST:PORT"),
        ("set-endpoint 10.0.0.300", "is not HOST:PORT"),
        ("set-endpoint https://api.example.com/path", "is not HOST:PORT"),
        ("set-endpoint localhost:6443", "each node to itself"),
        ("snapshot status /nonexistent", "Cannot read /nonexistent"),
        ("snapshot status /dev/zero", "not a plain file"),
        ("snapshot save /dev/null", "not a plain file"),
        ("snapshot save /nonexistent/a.db", "not a folder"),
        ("snapshot save -", "Name a file"),
        ("snapshot save backup-03:00.db", "write ./backup-03:00.db"),
        ("add cp4 --ignore-preflight-errors ALL,swap", "give all alone"),
        ("replace cp1 --ignore-preflight-errors swap,", "is not the name of a check"),
        ("remove cp1 --ignore-preflight-errors swap", "No such option"),
        ("add a;b", "is not a host"),
    ],
)
def test_flags(line, cause):
    assert_bad(cause, *line.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("users:\n- key: [SECRET", "is not valid YAML at line"),
        ("just words", "is not a usable kubeconfig"),
        (
            KUBECONFIG.replace("t: prod", "t: test") % ("", ""),
            "has no context 'test'. It has: prod",
        ),
        (KUBECONFIG % (", insecure-skip-tls-verify: true", ""), "does not verify"),
        (KUBECONFIG % (", certificate-authority: /nonexistent", ""), "does not exist"),
        (KUBECONFIG % ("", "exec: {apiVersion: v1, command: 'false'}"), "credential plugin"),
        (KUBECONFIG % (", certificate-authority-data: '#'", ""), "-data is not base64"),
        (KUBECONFIG % (", certificate-authority-data: AAAA", ""), "do not load"),
        (KUBECONFIG % ("", "client-key-data: AAAA"), "do not load"),
        (KUBECONFIG % ("", "token: [SECRET]"), "token is not text"),
        (KUBECONFIG.replace("user: u", "user: v") % ("", ""), "it has no user 'v'"),
        (KUBECONFIG.replace(":1", ":port") % ("", ""), "Port could not be"),
        ("clusters: {a: b}", "clusters is no list"),
    ],
)
def test_kubeconfigs(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    assert_bad(cause, "status", "--kubeconfig", tmp_path / "config")


def test_pki_folders(tmp_path):
    assert_bad("etcd/ca.crt: No such file", "status", "--pki-dir", tmp_path)
    assert_bad("has expired", "status", "--pki-dir", make_pki(tmp_path, client_days=(-9, -2)))
    assert_bad("is not yet valid", "status", "--pki-dir", make_pki(tmp_path, client_days=(2, 9)))
    (make_pki(tmp_path) / "etcd/healthcheck-client.key").write_text(issue("other").key_pem)
    assert_bad("is not the key of", "status", "--pki-dir", tmp_path)
    assert_bad("over 1 MiB", "status", "--pki-dir", tmp_path, "--cacert", "/dev/zero")


def test_checks_to_ignore_are_named_as_in_kubeadm_and_stay_with_the_operation():
    options = change(ignore_preflight_errors=["Swap,Port-2379", "swap"]).options
    assert options.ignored_preflight == ("port-2379", "swap")
    assert options.words == ("--ignore-preflight-errors", "port-2379,swap")


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("1m30s", 90), ("250ms", 0.25), ("2h", 7200)]
)
def test_times_are_spelled_as_in_kubectl(text, seconds):
    assert duration("--timeout", text) == seconds
