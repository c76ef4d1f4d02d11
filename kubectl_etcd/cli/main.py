"""The entry point: signals, errors and exit codes."""

import atexit
import contextlib
import logging
import os
import signal
import sys
import traceback
from typing import NoReturn

from kubectl_etcd.cli.commands import app
from kubectl_etcd.cli.progress import say
from kubectl_etcd.core.errors import Failure, Interrupted


def main() -> NoReturn:
    # Libraries would otherwise log their retries to the operator.
    logging.root.addHandler(logging.NullHandler())
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
            signal.signal(ending, _interrupt)
    code = _run()
    # A probe of a dead member may still hang in gRPC, and would crash the interpreter's shutdown.
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(code)


def _interrupt(number: int, frame: object) -> None:
    raise Interrupted


def _run() -> int:
    try:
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
