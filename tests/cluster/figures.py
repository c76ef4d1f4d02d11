"""`make figures`: the measurements in docs/performance.md. It reports, and judges nothing."""

import contextlib
import io
import statistics
import time

from tests.cluster.desk import fresh_desk
from tests.lab.witness import witness

HANDOVERS, STATUS_RUNS = 20, 7


def timed(work):
    began = time.monotonic()
    with contextlib.redirect_stdout(io.StringIO()):
        work()
    return time.monotonic() - began


def under_load(desk, title, *words, times=1):
    print(f"\n{title}")
    with witness(desk.lab):
        seconds = [timed(lambda: desk.change(*words)) for _ in range(times)]
    print(f"took {statistics.median(seconds):.1f} s", flush=True)


def status_times(desk, title):
    print(f"\n{title}")
    for way, flags in {"pod": (), "pki": desk.pki, "ssh": desk.ssh}.items():
        seconds = [timed(lambda f=flags: desk.status(*f)) for _ in range(STATUS_RUNS)]
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"{way}: median {statistics.median(seconds):.1f} s ({spread})", flush=True)


def main():
    with fresh_desk() as desk:
        desk.make_leader("cp1")
        status_times(desk, "status, all healthy")
        under_load(desk, "Replace a follower", "replace", "cp3", "--with", "cp4")
        under_load(desk, "Replace the leader", "replace", "cp1", "--with", "cp3")
        desk.judge = "cp2"
        under_load(desk, f"{HANDOVERS} handovers", "move-leader", times=HANDOVERS)
        desk.make_leader("cp2")
        desk.lab["cp4"].power_off()
        desk.wait_for_balancer()
        status_times(desk, "status, one node powered off")
        desk.lab.kubectl("delete", "node", "cp4")
        under_load(desk, "Replace a deleted, powered-off node", "replace", "cp4", "--with", "cp1")


if __name__ == "__main__":
    main()
