"""Timing a command, and comparing two sets of figures."""

import contextlib
import io
import statistics
import sys
from dataclasses import dataclass

from tests.lab.shell import run

# A child's peak counts the memory of what started it, so a small process does that.
_MEASURE = """
import os, sys, time
began = time.monotonic()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(time.monotonic() - began, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float


def cost_of(argv, env=None):
    seconds, kibibytes = run(sys.executable, "-ISc", _MEASURE, *argv, env=env).stderr.split()[-2:]
    return Cost(float(seconds), int(kibibytes) * 1024 / 1e6)


def spread(values, unit=""):
    values = list(values)
    return f"{statistics.median(values):.2f}{unit} ({min(values):.2f} to {max(values):.2f})"


def compare(title, ours, theirs, unit=" s"):
    """The runs alternate, so each of ours has a neighbour among theirs."""
    ours, theirs = list(ours), list(theirs)
    ratios = (own / other for own, other in zip(ours, theirs, strict=True))
    print(
        f"{title}: {spread(ours, unit)} against {spread(theirs, unit)}; ratio {spread(ratios)}",
        flush=True,
    )


def quietly():
    return contextlib.redirect_stdout(io.StringIO())
