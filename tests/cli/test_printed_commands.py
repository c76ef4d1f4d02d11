"""Every command in a message keeps the access flags in use, and nothing else is touched."""

import subprocess

import pytest

from kubectl_etcd.cli.printed_commands import in_document, in_text
from kubectl_etcd.core.words import command

FLAGS = [("--context", "prod"), ("--host-access", "none"), ("--inventory", "my hosts")]
ALL = "--context prod --host-access none --inventory 'my hosts'"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Then:\n  kubectl etcd remove cp3\nOr:", f"Then:\n  kubectl etcd remove cp3 {ALL}\nOr:"),
        ("Drop it with `kubectl etcd abort`:", f"Drop it with `kubectl etcd abort {ALL}`:"),
        ("  kubectl etcd defrag  # slow", f"  kubectl etcd defrag {ALL}  # slow"),
        ("  kubectl etcd status | less", f"  kubectl etcd status {ALL} | less"),
        (
            "  kubectl etcd status --host-access=ssh -i other",
            "  kubectl etcd status --host-access=ssh -i other --context prod",
        ),
        (
            "  kubectl etcd add --hook 'a `kubectl etcd status`\n  kubectl get --context'",
            f"  kubectl etcd add --hook 'a `kubectl etcd status`\n  kubectl get --context' {ALL}",
        ),
        ("  kubectl get --raw /readyz", "  kubectl --context prod get --raw /readyz"),
        (
            "  kubectl exec etcd-cp1 -- etcdctl --context x",
            "  kubectl --context prod exec etcd-cp1 -- etcdctl --context x",
        ),
    ],
)
def test_a_command_gets_each_flag_once(text, expected):
    assert in_text(text, FLAGS) == expected
    assert in_text(expected, FLAGS) == expected


@pytest.mark.parametrize(
    "text",
    [
        "ops@desk is running `kubectl etcd defrag`, at the step: [1/2] Wait",
        "ops@desk is running\n`kubectl etcd defrag`.",
        "Nothing to do: `kubectl etcd remove cp3` was finished at 03:04 UTC.",
        "`kubectl etcd add cp4` is unfinished.",
        "Dropped `kubectl etcd add cp4`.",
        "hook: see `kubectl etcd status`",
        "      kubectl get nodes",
        "kubectl drain fails: no",
        "  kubectl drain fails: no",
        "This is a fault in\nkubectl etcd today.",
        "the webhook says: try `kubectl label node cp1 a=b`",
        "  KUBECONFIG=/etc/kubernetes/admin.conf kubectl get nodes",
        "  kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes",
        "  kubectl config get-contexts",
    ],
)
def test_history_and_the_words_of_others_stay_as_they_are(text):
    assert in_text(text, FLAGS) == text


def test_plain_kubectl_gets_the_file_and_the_identity():
    flags = [("--kubeconfig", "k"), ("--as", "me"), ("--as-group", "a"), ("--as-group", "b")]
    assert in_text("  kubectl get no\n  kubectl config view", flags) == (
        "  kubectl --kubeconfig k --as me --as-group a --as-group b get no\n"
        "  kubectl --kubeconfig k config view"
    )


def test_in_a_document_only_advice_changes():
    plain, full = "kubectl etcd abort", f"kubectl etcd abort {ALL}"
    data = {"operations": [{"command": plain}], "name": f"`{plain}`", "evidence": [f"  {plain}"]}

    def advice(to):
        return {"findings": [{"fix": f"{to}\n{to}", "message": f"`{to}`"}], "warnings": [f"`{to}`"]}

    assert in_document(data | advice(plain), FLAGS) == data | advice(full)


def test_names_and_values_stay_text_in_a_shell():
    name, context = "a`b` $(c) 'd' # e", 'x"; `y` \\1 $z'
    line = in_text(f"  {command('remove', name)}", [("--context", context)])
    script = f'kubectl() {{ printf "%s\\n" "$@"; }}\n{line}'
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert words.splitlines() == ["etcd", "remove", name, "--context", context]
