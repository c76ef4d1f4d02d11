"""The entry point: signals, errors and exit codes."""

import atexit
import contextlib
import gc
import logging
import os
import signal
import sys
import traceback
from typing import NoReturn

from kubectl_etcd.cli.terminal import say
from kubectl_etcd.core.errors import Failure, Interrupted


def main() -> NoReturn:
    gc.set_threshold(50_000)  # loading makes many objects, and no garbage
    # Libraries would otherwise log their retries to the operator.
    logging.root.addHandler(logging.NullHandler())
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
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
    try:
        # By the name that it was called by, so that a link will do where krew has installed it.
        if os.path.basename(sys.argv[0]).startswith("kubectl_complete"):
            from kubectl_etcd.cli.completion import complete

            complete(sys.argv[1:])
            return 0
        from kubectl_etcd.cli.commands import app

        app(prog_name="kubectl etcd")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else 0
    except Failure as failure:
        is_refusal = str(failure).startswith("Refused")
        say(str(failure) if is_refusal else f"error: {failure}")
        return failure.exit_code
    except Interrupted:
        say("\nInterrupted.")
    except Exception:
        traceback.print_exc()
        say("This is a fault in kubectl etcd. `kubectl etcd status` shows where things stand.")
    return 1
