"""`snapshot save` and `snapshot status` on real etcd, judged by etcdutl."""

import gzip
import hashlib
import itertools
import json
import os
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_etcd.etcd.snapshot_file import Hash
from tests.cli.plugin import run_plugin, start_plugin
from tests.etcd.loopback import loopback_cluster
from tests.lab.shell import run, wait_for

pytestmark = pytest.mark.every_release


def flags(etcd, number=0):
    return ("--pki-dir", etcd.pki, "--endpoints", etcd.url(number), "--host-access", "none")


def status(path):
    return json.loads(run_plugin("snapshot", "status", path, "-o", "json").stdout)


def fill(etcd, count, size):
    client = etcd.client("grpc", 0, seconds=30)
    for number in range(count):
        client.put(f"key-{number}", os.urandom(size // 2).hex())


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """etcdctl's own snapshot, with branch pages and with values longer than a page."""
    folder = tmp_path_factory.mktemp("sound")
    with loopback_cluster(folder) as etcd:
        fill(etcd, 400, 3000)
        fill(etcd, 2, 100_000)
        etcd.raise_alarm("NOSPACE", 0xDEAD)
        assert etcd.etcdctl(0, "snapshot", "save", folder / "sound.db").returncode == 0
        yield folder / "sound.db", etcd.programs


def test_status_agrees_with_etcdutl(sound):
    path, programs = sound
    theirs = json.loads(run(programs / "etcdutl", "snapshot", "status", "-w", "json", path).stdout)
    ours = status(path)
    assert (ours["revision"], ours["size"]) == (theirs["revision"], path.stat().st_size)
    assert ours["sha256"] == path.read_bytes()[-32:].hex()
    assert sorted(member["name"] for member in ours["members"]) == ["m0", "m1", "m2"]
    assert ours["alarms"] == [{"member": "dead", "alarm": "NOSPACE"}]
    assert "Revision:  403\n" in run_plugin("snapshot", "status", path).stdout


def sealed(data):
    return data + hashlib.sha256(data).digest()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1000], "cut short"),
        (lambda data: data[:-32], "a copy of a member's db file"),
        (lambda data: data[:-33] + b"x" + data[-32:], "does not match its own hash"),
        (lambda data: sealed(data[:8192]), "no etcd snapshot"),
        (lambda data: b"", "no etcd snapshot"),
        (lambda data: b"<html>" * 9999, "no etcd snapshot"),
        (lambda data: gzip.compress(data, 1), "is compressed"),
    ],
)
def test_status_names_the_damage(sound, tmp_path, damage, cause):
    (tmp_path / "bad.db").write_bytes(damage(sound[0].read_bytes()))
    done = run_plugin("snapshot", "status", tmp_path / "bad.db")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@given(st.binary(max_size=8), st.lists(st.integers(0, 1056), max_size=6))
def test_the_hash_does_not_depend_on_how_a_stream_is_cut(seed, cuts):
    data, digest = sealed((seed * 1024).ljust(1024)[:1024]), Hash()
    edges = [0, *sorted(cuts), len(data)]
    for start, end in itertools.pairwise(edges):
        digest.update(data[start:end])
    assert digest.verified() == data[-32:].hex()


def test_a_saved_snapshot_is_private_and_restores_to_the_latest_write(etcd, tmp_path):
    path = tmp_path / "out" / "backup.db"
    path.parent.mkdir()
    path.write_text("an earlier backup")
    assert run_plugin("snapshot", "save", path, "--dry-run", *flags(etcd)).returncode == 0
    assert path.read_text() == "an earlier backup"
    etcd.etcdctl(0, "put", "latest", "a-write-to-find")
    done = run_plugin("snapshot", "save", path, *flags(etcd))
    assert (done.returncode, "revision 2," in done.stdout) == (0, True)
    assert (path.stat().st_mode & 0o777, os.listdir(path.parent)) == (0o600, ["backup.db"])
    run(etcd.programs / "etcdutl", "snapshot", "restore", path, "--data-dir", tmp_path / "restored")
    assert b"a-write-to-find" in (tmp_path / "restored/member/snap/db").read_bytes()


def test_without_quorum_the_survivor_is_saved_with_a_warning(etcd, tmp_path):
    etcd.etcdctl(2, "put", "latest", "write")
    etcd.kill(0)
    etcd.kill(1)
    done = run_plugin("snapshot", "save", tmp_path / "last.db", *flags(etcd, 2))
    assert "m2 is outside a quorum" in done.stderr
    assert (done.returncode, status(tmp_path / "last.db")["revision"]) == (0, 2)


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [("kill", "etcd broke off"), ("freeze", "nothing arrived for 2 s"), (None, "Interrupted")],
)
def test_a_save_that_breaks_off_leaves_the_earlier_file(etcd, tmp_path, mishap, cause):
    fill(etcd, 40, 1_000_000)
    path = tmp_path / "out" / "backup.db"
    path.parent.mkdir()
    path.write_text("an earlier backup")
    with start_plugin("snapshot", "save", path, "--timeout=2s", *flags(etcd)) as saving:
        wait_for("the first bytes", lambda: len(os.listdir(path.parent)) > 1, pause=0.001)
        saving.send_signal(signal.SIGSTOP)
        for number in range(3) if mishap else ():
            getattr(etcd, mishap)(number)
        if not mishap:
            saving.terminate()
        saving.send_signal(signal.SIGCONT)
        said = saving.communicate(timeout=60)[1]
    assert (saving.returncode, cause in said) == (1, True), said
    assert (path.read_text(), os.listdir(path.parent)) == ("an earlier backup", ["backup.db"])
