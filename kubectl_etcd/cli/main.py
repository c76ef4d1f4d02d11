"""The entry point: signals, errors and exit codes."""

import atexit
import contextlib
import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from typing import NoReturn

from kubectl_etcd.cli import command_line, endings, habits, terminal, variables
from kubectl_etcd.core.errors import Interrupted

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> NoReturn:
    gc.set_threshold(50_000)  # loading makes many objects, and no garbage
    # Libraries would otherwise log their retries to the operator.
    logging.root.addHandler(logging.NullHandler())
    for ending in ENDINGS:
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
            signal.signal(ending, _interrupt)
    _restore_library_path()
    code = _run()
    # A probe of a dead member may still hang in gRPC, and would crash the interpreter's shutdown.
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(code)


def _restore_library_path() -> None:
    """The archive's launcher puts its own libraries first, which ssh and others must not load."""
    if getattr(sys, "frozen", False):
        os.environ.pop("LD_LIBRARY_PATH", None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original


def _interrupt(number: int, frame: object) -> None:
    raise Interrupted


def _run() -> int:
    line = None
    try:
        # By the name that it was called by, so that a link will do where krew has installed it.
        if os.path.basename(sys.argv[0]).startswith("kubectl_complete"):
            from kubectl_etcd.cli.completion import complete

            complete(sys.argv[1:])
            return 0
        # Loading takes a moment, in which a signal must wait until it is known what to print.
        with _signals_held():
            from typer.main import get_command

            from kubectl_etcd.cli.commands import app

            root = get_command(app)
            line = command_line.read(root, sys.argv[1:])
            form = line.value("-o", "--output")
            terminal.output.form = form if form in ("json", "yaml") else None
        variables.drop_overridden(
            ["--inventory" if flag.name == "-i" else flag.name for flag in line.flags]
        )
        words = habits.words_for(root, line)
        return root.main(words, prog_name="kubectl etcd", standalone_mode=False) or 0
    except SystemExit as end:  # the parser's answer to a closed pipe
        return end.code if isinstance(end.code, int) else 0
    except (Exception, Interrupted) as error:
        for ending in ENDINGS:  # a second signal must not cut the report short
            signal.signal(ending, signal.SIG_IGN)
        return endings.report(error, line)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
