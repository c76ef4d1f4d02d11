"""The files of shell: each is used, says what it takes, and is sent with its meaning unchanged."""

import ast
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import kubectl_etcd
from kubectl_etcd.core import inheritance
from kubectl_etcd.core.model import nodes, restore_marker
from kubectl_etcd.core.settings.model import KUBELET_CONFIG
from kubectl_etcd.hosts import jobs, lock, script
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node import join, paths

PACKAGE, FOLDER = Path(kubectl_etcd.__file__).parent, Path(script.__file__).with_name("scripts")
FILES = {
    path.relative_to(FOLDER).as_posix().removesuffix(".sh"): path.read_text()
    for path in sorted(FOLDER.rglob("*.sh"))
}
SOURCE = re.compile(r"(?m)^ *\. (\S+)\.sh$")
# Linux takes 128 KiB in one argument, but a pod's exec has it in a URL, which proxies keep short.
LONGEST = 4096


def declared(name):
    header = re.match(r"(?:# .*\n)+?# Variables: (.*)\n", FILES[name])
    assert header, f"{name} must begin with what it does, and a line of its variables"
    return set(header[1].split(", ")) - {"none"}


def read_by(text):
    sums = " ".join(re.findall(r"\$\(\((.*?)\)\)", re.sub(r"\$\([^()]*\)", "", text)))
    return {*re.findall(r"\$\{?([a-z]\w*)", text), *re.findall(r"[a-z]\w*", sums)}


def expected_by(text):
    """What it reads before any line has set it."""
    expected, known = set(), set()
    for line in text.splitlines():
        known.update(re.findall(r"(?:^|[\s;('])([a-z]\w*)=(?!\$\{\1:-)", line))
        known.update(re.findall(r"\bfor (\w+)", line))
        known.update(" ".join(re.findall(r"\bread -r ([\w ]+)", line)).split())
        # A function may be called from a later loop.
        later = re.findall(r"\bfor (\w+)", text) if "() {" in line else ()
        expected |= read_by(line) - known - set(later)
    return expected


def calls():
    trees = (ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py"))
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]


def name_in(node):
    is_script = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Script"
    return ast.literal_eval(node.args[0]) if is_script else None


def test_every_file_is_used_and_every_name_has_its_file():
    used = list(filter(None, map(name_in, calls())))
    for name in used:
        used += SOURCE.findall(FILES[name])
    assert set(used) == set(FILES)
    assert {path.suffix for path in FOLDER.rglob("*") if path.is_file()} == {".sh"}


def test_a_variable_that_is_read_before_it_is_set_is_noticed():
    text = 'a=1; echo "$a ${b%/}" --c="$c" $((a + d))\ne=${e:-x}\nfor f in $g; do b=$f; done'
    assert expected_by(text) == {"b", "c", "d", "e", "g"}


@pytest.mark.parametrize("name", FILES)
def test_a_header_names_the_variables_that_its_script_expects(name):
    text = Script(name).text
    assert expected_by(text) <= declared(name) <= read_by(text)


def test_a_call_gives_the_variables_that_its_script_names():
    """Where the call itself names the script, and has no `**`."""
    checked = 0
    for call in calls():
        given = {keyword.arg for keyword in call.keywords}
        if getattr(call.func, "attr", "") in ("run", "command", "start", "arm", "leave_undoing"):
            for name in filter(None, map(name_in, call.args if None not in given else ())):
                assert declared(name) <= given, name
                checked += 1
    assert checked > 40


def as_parsed(text):
    argv = ["bash", "--posix", "-c", f"script() {{\n{text}\n}}; declare -f script"]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def whole(name):
    return SOURCE.sub(lambda found: whole(found[1]), FILES[name])


@pytest.mark.skipif(not shutil.which("bash"), reason="only bash prints what it has parsed")
def test_what_is_sent_is_parsed_as_the_files_are():
    """It would not be, if a line that looks like a comment were in a string or a here-document."""
    assert as_parsed("cat <<END\n# text\nEND") != as_parsed("cat <<END\nEND")
    assert [name for name in FILES if as_parsed(Script(name).text) != as_parsed(whole(name))] == []


def test_what_is_sent_is_short_and_needs_no_other_file():
    for name in FILES:
        text = Script(name).text
        assert len(text) <= LONGEST, name
        assert not re.search(r"(?m)(^|[;&|{(]|\bthen|\bdo|\belse) *(\.|source) ", text), name


@pytest.mark.parametrize(
    ("name", "constants"),
    [
        ("lock/hold", [lock.LOCK_DIR]),
        ("lib/join-inputs", [f"{join.INPUT_DIR}/discovery", f"{join.INPUT_DIR}/patches"]),
        ("jobs/start", [jobs.JOB_DIR]),
        ("snapshots/save", [paths.SNAPSHOT_DIR]),
        ("kept-settings/prepare", [paths.SETTINGS_DIR]),
        ("examine/host", [paths.SNAPSHOT_DIR, paths.SETTINGS_DIR, nodes.PARKED_DIR]),
        ("examine/host", ["|".join(f"{name}.yaml" for name in nodes.COMPONENTS)]),
        ("examine/host", [f'"$data_dir"/{nodes.ASIDE_FOLDER}/before-']),
        ("examine/member", [f"member/{restore_marker.FILE}", f"{nodes.ASIDE_FOLDER}/staging"]),
        ("examine/settings", [KUBELET_CONFIG, nodes.MANIFESTS_DIR]),
        ("kubeconfigs/set-server", [nodes.KUBELET_CONF]),
        ("reset/erase", [nodes.RESET_ANNOTATION, nodes.STATE_DIR, inheritance.ADMIN_CONF]),
    ],
)
def test_a_script_spells_a_name_as_the_python_code_does(name, constants):
    assert [constant for constant in constants if constant not in Script(name).text] == []
