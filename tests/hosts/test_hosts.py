"""Values reach a shell, and a terminal, as text only."""

import hashlib
import os
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_etcd.cli.terminal import printable
from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.model.backups import Place
from kubectl_etcd.hosts import files
from kubectl_etcd.hosts.connector import check_destination
from kubectl_etcd.hosts.dialogue import Dialogue
from kubectl_etcd.hosts.host import Host, ProvenHost, Unreachable, copy
from kubectl_etcd.hosts.pod import PodHost
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node.snapshot_files import HostFile
from kubectl_etcd.support import process
from kubectl_etcd.support.threads import hedged


class Shell(Host):
    """This machine, without root."""

    name = "here"

    def argv(self, script):
        return ["sh", "-c", script]


class Inline(Script):
    """A test's own shell, given in place of a name."""

    @property
    def text(self):
        return self.name


def sourcing(library, text):
    return Inline(Script(library).text + text)


@settings(max_examples=50)
@given(st.text(st.sampled_from("a '\"`$();\\\n*é")))
def test_a_value_arrives_unchanged(value):
    assert Shell().run(Inline('printf %s "$value"'), value=value).decode() == value


def test_a_script_that_hangs_or_fails_is_a_failure_with_its_cause():
    with pytest.raises(Unreachable, match="did not answer"):
        Shell().run(Inline("exec sleep 30"), seconds=0.1)
    with pytest.raises(Failure, match="on here: no luck"):
        Shell().run(Inline('fail "no luck"'))


def test_a_script_does_not_inherit_a_proxy_from_the_login(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, "http://127.0.0.1:1")
        monkeypatch.setenv(name.upper(), "http://127.0.0.1:1")
    assert b"127.0.0.1:1" not in Shell().run(Inline("env"))


def test_a_proven_host_runs_nothing_on_another_machine(tmp_path):
    with pytest.raises(Failure, match="no longer the machine"):
        ProvenHost(Shell(), "another", "127.0.0.1").run(
            Inline('touch "$file"'), file=str(tmp_path / "x")
        )
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("host", ["cp4", "ops@cp4.example.com", "fd00::4", "ssh://ops@cp4:2222"])
def test_what_ssh_takes_is_a_host(host):
    assert check_destination(host) is None


@pytest.mark.parametrize("host", ["-oProxyCommand=x", "a b", "a;b", "$(x)", "`x`@b", "cp4\n"])
def test_an_option_or_shell_code_is_no_host(host):
    with pytest.raises(BadInput):
        check_destination(host)


def test_control_characters_are_shown_and_not_obeyed():
    assert printable("a\x1b[2J\r\u202eb\nc") == "a\\x1b[2J\\r\\u202eb\nc"


def test_a_call_that_hangs_is_overtaken_by_a_second_try():
    tries = iter([lambda: time.sleep(600), lambda: 1 // 0, lambda: "answer"])
    assert hedged(lambda: next(tries)(), ZeroDivisionError, 60, stagger=0.05) == "answer"


def test_a_copy_names_the_side_that_failed_and_never_hangs(tmp_path):
    file = tmp_path / "copy"
    copy(Shell(), Inline("echo data"), Shell(), Inline('cat >"$file"'), 30, file=str(file))
    assert file.read_text() == "data\n"
    with pytest.raises(Failure, match="unreadable"):
        copy(Shell(), Inline("fail unreadable"), Shell(), Inline("cat"), 30)
    with pytest.raises(Failure, match="disk full"):
        copy(Shell(), Inline("yes"), Shell(), Inline('fail "disk full"'), 30)
    with pytest.raises(Failure, match="did not finish"):
        copy(Shell(), Inline("trap '' TERM; exec sleep 600"), Shell(), Inline("cat"), 0.1)


def test_a_command_through_a_pod_counts_only_if_it_ran_to_its_end():
    through = PodHost("cp1", ["env"])
    assert through.run(Inline("echo out; echo noise >&2")) == b"out\n"
    with pytest.raises(Failure, match=r"on cp1: no luck$"):
        through.run(Inline('fail "no luck"'))
    with pytest.raises(Unreachable, match="was lost"):
        PodHost("cp1", ["true"]).run(Inline("echo never"))


class CutShort(Shell):
    """As sshd ends a command's input when the connection is lost."""

    def __init__(self, length):
        self.length = length

    def argv(self, script):
        return ["sh", "-c", f'head -c {self.length} | sh -c "$0"', script]


def test_a_file_is_written_with_its_folders_and_its_mode(tmp_path):
    path, data = tmp_path / "a b/$(c)/file", bytes(range(256)) * 999
    files.write(Shell(), str(path), data, 0o640)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (data, 0o640)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("length", [0, 3])
def test_a_write_that_is_cut_leaves_the_file_as_it_was(tmp_path, length):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(Failure, match="did not arrive whole"):
        files.write(CutShort(length), str(path), b"new text")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_stays_a_link(tmp_path):
    (link := tmp_path / "link").symlink_to("file")
    files.write(Shell(), str(link), b"")
    Shell().run(sourcing("lib/put", 'put_text "$path" 644 "$text"'), path=str(link), text="é\n\n")
    assert link.is_symlink()
    assert (tmp_path / "file").read_text() == "é\n\n"


def test_what_is_no_plain_file_is_not_replaced(tmp_path):
    """A masked unit is a link to a device."""
    os.mkfifo(special := tmp_path / "special")
    (link := tmp_path / "etcd.service").symlink_to(special)
    with pytest.raises(Failure, match="not a plain file"):
        files.write(Shell(), str(link), b"[Unit]")
    assert special.is_fifo()


def test_a_snapshot_that_is_cut_leaves_the_earlier_one(tmp_path):
    (path := tmp_path / "backup.db").write_text("earlier")
    whole = b"data" * 99 + hashlib.sha256(b"data" * 99).digest()

    def save(host):
        with HostFile(Place(str(path), "here"), host).writing() as write:
            write(whole)

    for length in (0, 200):
        with pytest.raises(Failure, match="own hash"):
            save(CutShort(length))
        assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])
    save(Shell())
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (whole, 0o600)


def test_a_kubeconfig_keeps_all_but_its_server(tmp_path):
    (path := tmp_path / "admin.conf").write_text("a: b\n    server: https://old:6443\nc: d\n")
    path.chmod(0o640)
    Shell().run(sourcing("lib/set-server", 'set_server "$path" https://new:443'), path=str(path))
    assert path.read_text() == "a: b\n    server: https://new:443\nc: d\n"
    assert path.stat().st_mode & 0o777 == 0o640


class Talkative(Shell):
    """As with a banner in .bashrc, whose last line has no end."""

    def argv(self, script):
        banner = "echo Welcome; printf 'held'; echo 'no locale' >&2"
        return ["sh", "-c", f'{banner}; exec sh -c "$0"', script]


def test_a_banner_is_not_taken_for_what_a_script_says(tmp_path):
    (path := tmp_path / "file").write_bytes(data := bytes(range(256)) * 999)
    assert Talkative().run(Inline("true")) == b""
    assert files.read_part(Talkative(), str(path), 1, 3) == data[1:4]
    with pytest.raises(Failure, match=r"on here: exit status 7$"):
        Talkative().run(Inline("exit 7"))
    copy(
        Talkative(),
        Inline('cat "$path"'),
        Talkative(),
        Inline('cat >"$path.2"'),
        30,
        path=str(path),
    )
    assert (tmp_path / "file.2").read_bytes() == data
    assert Dialogue(Talkative(), Inline("echo ready")).says(b"ready", 30)
    assert not Dialogue(Talkative(), Inline("true")).says(b"held", 30)


class PointToPoint(Shell):
    """In a network of its own."""

    def argv(self, script):
        setup = "PATH=$PATH:/usr/sbin; ip addr add 10.0.0.1 peer 10.0.0.2 dev lo"
        return ["unshare", "-rn", "sh", "-c", f'{setup} && exec sh -c "$0"', script]


def test_a_point_to_point_address_proves_a_host_and_its_peers_does_not():
    identity = Path("/etc/machine-id")
    if not identity.exists() or process.run(PointToPoint().argv("true"), 30).code:
        pytest.skip("this needs a machine ID and a network namespace")
    machine_id = identity.read_text().strip()
    assert (
        ProvenHost(PointToPoint(), machine_id, "10.0.0.1").run(Inline("echo it is")) == b"it is\n"
    )
    with pytest.raises(Failure, match="no longer the machine"):
        ProvenHost(PointToPoint(), machine_id, "10.0.0.2").run(Inline("true"))
