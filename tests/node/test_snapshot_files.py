"""A snapshot file that is being written when a signal comes."""

import contextlib
import hashlib
import itertools
import os
import sys

import pytest

from kubectl_etcd.core.errors import Failure, Interrupted
from kubectl_etcd.core.model.backups import Place
from kubectl_etcd.node.snapshot_files import HostFile, LocalFile
from tests.hosts.test_hosts import Shell


class HearingShell(Shell):
    def argv(self, script):
        # A shell cannot trap what it inherits as ignored, as under nohup.
        return ["env", "--default-signal=HUP", *super().argv(script)]


@contextlib.contextmanager
def signal_after_system_call(number):
    """Python runs a signal's handler when a call returns, before its result has a name."""
    calls = itertools.count()

    def profile(_frame, event, function):
        if event == "c_return" and function.__module__ == "posix" and next(calls) == number:
            raise Interrupted

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(None)


def test_a_signal_at_any_moment_leaves_one_whole_file_and_no_draft(tmp_path):
    path, left = tmp_path / "backup.db", set()
    for number in itertools.count():
        path.write_text("earlier")
        try:
            with signal_after_system_call(number), LocalFile(Place(str(path))).writing() as write:
                write(b"later")
            break
        except Interrupted:
            assert os.listdir(tmp_path) == ["backup.db"]
            left.add(path.read_text())
    assert left == {"earlier", "later"}


@pytest.mark.parametrize("name", ["HUP", "TERM"])
def test_a_host_that_is_signalled_does_not_report_the_earlier_file_as_saved(
    tmp_path, monkeypatch, name
):
    sync = tmp_path / "sync"
    sync.write_text(f"#!/bin/sh\nkill -{name} $PPID\n")
    sync.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    path = tmp_path / "backup.db"
    path.write_text("earlier")
    with (
        pytest.raises(Failure, match="signal"),
        HostFile(Place(str(path)), HearingShell()).writing() as write,
    ):
        write(b"later" + hashlib.sha256(b"later").digest())
    assert (path.read_text(), sorted(os.listdir(tmp_path))) == ("earlier", ["backup.db", "sync"])
