"""An edit changes one thing in a manifest, however its operator has written it."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.installation import Identity, Installation
from kubectl_etcd.core.model.manifest import with_flag, with_strings
from kubectl_etcd.node.installations import pod_in

HEAD = """\
# Tuned by hand: é --servers=old
metadata: {name: etcd, labels: {component: etcd}}
spec:
  containers:
  - name: sidecar
    command:
    - proxy
    - --servers=its-own
  - name: etcd
"""
TAIL = "    image: etcd  # pinned\n"


def manifest(lines, line_end="\n"):
    body = "".join(f"    {line}\n" for line in lines.split("\n"))
    return (HEAD + body + TAIL).replace("\n", line_end)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("command:\n- --servers=old  # why", "command:\n- --servers=a,b  # why"),
        ("command:\n- --servers=old\t# why", "command:\n- --servers=a,b\t# why"),
        ("command:\n- '--servers=old'", "command:\n- '--servers=a,b'"),
        ('command:\n- "--servers=old"', 'command:\n- "--servers=a,b"'),
        ("command: [etcd, --servers=old, --x]", 'command: [etcd, "--servers=a,b", --x]'),
        ("command: [etcd]\nargs:\n  - -servers=old", "command: [etcd]\nargs:\n  - -servers=a,b"),
        ("args:\n- --servers\n- old # why", "args:\n- --servers\n- a,b # why"),
        ("command: [--servers]\nargs: ['old']", "command: [--servers]\nargs: ['a,b']"),
        ("args:\n- --servers\n- --x", "args:\n- --servers=a,b\n- --x"),
        ("args:\n- --servers=1\n- --servers=2", "args:\n- --servers=a,b\n- --servers=a,b"),
        ("args:\n- >- # why\n  --servers=old\n\n- --x", 'args:\n- "--servers=a,b" # why\n\n- --x'),
        ('args:\n- "--servers=1,\\\n  2"', 'args:\n- "--servers=a,b"'),
        ("args:\n- &s !!str --servers=old", "args:\n- &s !!str --servers=a,b"),
        ("<<: {args: ['--servers=old']}", "<<: {args: ['--servers=a,b']}"),
        # The flag is missing.
        (
            "args:\n- --servers-x=1 # why\n- --y",
            "args:\n- --servers-x=1 # why\n- --servers=a,b\n- --y",
        ),
        (
            "args:\n  - '--x=1'\n# - --servers=0",
            "args:\n  - '--x=1'\n  - '--servers=a,b'\n# - --servers=0",
        ),
        ("args: &a\n- --x\n- one", "args: &a\n- --x\n- one\n- --servers=a,b"),
        ("args: [--x=1, --y] # why", 'args: [--x=1, "--servers=a,b", --y] # why'),
        ("args:\n- >-\n  --x=1\n- --y", 'args:\n- >-\n  --x=1\n- "--servers=a,b"\n- --y'),
        ("x: &x --x=1\nargs:\n- *x\n- --y=2", "x: &x --x=1\nargs:\n- *x\n- --y=2\n- --servers=a,b"),
    ],
)
def test_only_the_flag_changes(before, after, line_end):
    assert with_flag(manifest(before, line_end), "servers", "a,b") == manifest(after, line_end)


def test_a_value_that_is_its_own_word_stays_a_string():
    edited = with_flag(manifest("args:\n- --force\n- 'yes'\n- --n\n- x"), "n", "false")
    assert edited == manifest("args:\n- --force\n- 'yes'\n- --n\n- \"false\"")


def test_json_stays_json():
    pod = {"spec": {"containers": [{"command": ["etcd", "--a=1"]}]}}
    edited = with_flag(with_flag(json.dumps(pod, indent="\t"), "a", "2"), "b", "3")
    assert json.loads(edited)["spec"]["containers"] == [{"command": ["etcd", "--a=2", "--b=3"]}]


def test_a_byte_order_mark_and_a_last_line_without_an_end_stay():
    text = "\ufeff---\nspec:\n  containers:\n  - args:\n    - --a=1"
    assert with_flag(with_flag(text, "a", "2"), "b", "3") == f"{text[:-1]}2\n    - --b=3"


@settings(max_examples=40, deadline=None)
@given(
    st.text(st.sampled_from("a:#, '\"[]{}\\*&\né\t")),
    st.sampled_from(["args:\n- --a=1", "args: [--a=1]", "args:\n- '--a=1'"]),
    st.sampled_from("ab"),
)
def test_any_value_is_read_back_as_it_was_given(value, lines, flag):
    pod = pod_in(with_flag(manifest(lines), flag, value).encode())
    assert pod.flags == {"a": ("1",), flag: (value,)}


@pytest.mark.parametrize(
    "text",
    ["", "a: [", "- a", manifest("args: [{a: b}]"), manifest("command: [sh, -c, etcd --a=1]")],
)
def test_a_flag_that_cannot_be_set_is_a_failure(text):
    with pytest.raises(Failure, match="Cannot set --a"):
        with_flag(text, "a", "2")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "# old\na: old # old\r\nold: ['old', 1]",
            "# old\na: new old # old\r\nnew old: ['new old', 1]",
        ),
        ("a: &x old\nb: *x\n", "a: &x new old\nb: *x\n"),
        ("a: |\n  one\n  \told\n\nb: c\n", "a: |\n  one\n  \tnew old\n\nb: c\n"),
        ('a: "\\x6fld"', 'a: "new old"'),
        ("no: [YAML old", "no: [YAML new old"),
    ],
)
def test_strings_change_and_comments_do_not(before, after):
    assert with_strings(before, lambda string: string.replace("old", "new old")) == after


def test_a_new_member_gets_a_hand_edited_manifest_with_only_its_own_values_changed():
    lines = """\
command: [etcd, '--name={name}'{added}]  # was on 10.0.0.1
args:
- --initial-advertise-peer-urls
- "https://{address}:2380"
- --initial-cluster-state={state} # only read once
livenessProbe: {{httpGet: {{host: {address}, port: 2381}}}}"""
    text = manifest(lines.format(name="a", added="", address="10.0.0.1", state="new"), "\r\n")
    who, peers = Identity("b", "b", "10.0.0.12", "10.0.0.12"), {"b": ("https://10.0.0.12:2380",)}
    made = Installation("etcd.yaml", pod_in(text.encode()), text).settings_for(who, peers)
    added = ", '--initial-cluster=b=https://10.0.0.12:2380'"
    expected = lines.format(name="b", added=added, address="10.0.0.12", state="existing")
    assert made == manifest(expected, "\r\n")
    assert yaml.safe_load(made)["spec"]["containers"][0]["command"][1] == "--servers=its-own"
