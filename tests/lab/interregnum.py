"""How long the controller manager and the scheduler go without a leader."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from tests.lab.cluster import Lab

COMPONENTS = ("kube-controller-manager", "kube-scheduler")


@contextlib.contextmanager
def interregna(lab: Lab, hosts: list[str]) -> Iterator[list[float]]:
    """Filled in at the end: from each leader's exit on these hosts to its successor's start."""
    running = {(c, host): lab[host].outer_pids(c)[0] for c in COMPONENTS for host in hosts}
    exits: dict[tuple[str, str], float] = {}
    reigns: dict[str, dict[float, str]] = {component: {} for component in COMPONENTS}
    gaps: list[float] = []
    stop = threading.Event()

    def watch_processes() -> None:
        while not stop.wait(0.02):
            for key, pid in running.items():
                if key not in exits and not Path(f"/proc/{pid}").exists():
                    exits[key] = time.time()

    def read_leases() -> None:
        words = ("-n", "kube-system", "get", "leases", *COMPONENTS, "-o", "json")
        done = lab.kubectl(*words, "--request-timeout=2s", check=False)
        for lease in json.loads(done.stdout)["items"] if done.returncode == 0 else ():
            if holder := lease["spec"].get("holderIdentity"):
                began = datetime.fromisoformat(lease["spec"]["acquireTime"]).timestamp()
                reigns[lease["metadata"]["name"]][began] = holder.rpartition("_")[0]

    def watch_leases() -> None:
        while not stop.wait(5):  # a reign lasts at least until the next node has joined
            read_leases()

    read_leases()
    threads = [threading.Thread(target=work) for work in (watch_processes, watch_leases)]
    for thread in threads:
        thread.start()
    try:
        yield gaps
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    read_leases()
    for component, holders in reigns.items():
        starts = sorted(holders)
        for start, following in zip(starts, [*starts[1:], time.time()], strict=True):
            if ended := exits.get((component, holders[start])):
                gaps.append(max(0.0, following - ended))
    print("without a leader:", ", ".join(f"{gap:.1f} s" for gap in gaps))
