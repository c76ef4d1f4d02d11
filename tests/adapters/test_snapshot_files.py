"""A snapshot file on this machine."""

import contextlib
import itertools
import os
import sys

from kubectl_etcd.core.backups import Place
from kubectl_etcd.core.errors import Interrupted
from kubectl_etcd.operations.backup.files import LocalFile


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
