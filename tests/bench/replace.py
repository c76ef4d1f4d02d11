"""`replace` against the usual runbook, in turns on one cluster."""

import re
import time

from tests.bench.measure import compare, quietly, spread
from tests.cluster.desk import fresh_desk
from tests.lab.shell import run
from tests.lab.witness import witness

RUNS = 5
RUNBOOK = """
old=$1 new=$2; on() { host=$1; shift; ssh -F "$LAB/ssh_config" "$host" sudo "$@"; }
key=$(on cp1 kubeadm init phase upload-certs --upload-certs | tail -n 1)
on $new $(on cp1 kubeadm token create --print-join-command --certificate-key $key)
for pod in etcd kube-apiserver; do
  until kubectl -n kube-system wait --for=condition=Ready pod/$pod-$new; do sleep 1; done
done
kubectl drain $old --ignore-daemonsets
on $old kubeadm reset --force
kubectl delete node $old
"""


def under_load(desk, work):
    with quietly(), witness(desk.lab) as testimony:
        began = time.monotonic()
        result = work()
        seconds = time.monotonic() - began
    assert not testimony.lost
    print(f"  {seconds:.1f} s", flush=True)
    return seconds, len(testimony.failed), testimony.slowest, result


def timed_lines(desk, old, new):
    """Each line of the plugin's progress, with the time at which it came."""
    lines = []
    with desk.started("replace", old, "--with", new, *desk.ssh) as running:
        while not lines or not lines[-1][1].startswith("Replaced"):
            line = running.until(".")
            lines.append((time.monotonic(), line))
        assert running.finish() == 0
    return lines


def others_seconds(lines):
    """Those of kubeadm's join, with the new API server's start, of its reset, and of the drain."""
    total, since = 0, None
    for at, line in lines:
        if not since and re.search(r"running kubeadm join|\] (Drain|Reset)", line):
            since = at
        elif since and line.startswith("done in"):
            total, since = total + at - since, None
    return total


def main():
    ours, theirs = [], []
    with fresh_desk() as desk:
        lab = desk.lab
        desk.make_leader("cp1")
        for _ in range(1 + RUNS):
            ours.append(under_load(desk, lambda: timed_lines(desk, "cp3", "cp4")))
            lab.reinstall("cp3")
            by_hand = lab.desk_command("sh", "-ec", RUNBOOK, "sh", "cp4", "cp3")
            theirs.append(under_load(desk, lambda argv=by_hand: run(*argv)))
            lab.reinstall("cp4")
    del ours[0], theirs[0]  # whichever goes first also waits for the lab's programs to be read
    compare("replace", (own[0] for own in ours), (other[0] for other in theirs))
    for title, runs in (("plugin", ours), ("runbook", theirs)):
        failed, slowest = [r[1] for r in runs], spread((r[2] for r in runs), " s")
        print(f"{title}: failed requests {failed}, longest stall {slowest}")
    print(f"the plugin's own time: {spread((r[0] - others_seconds(r[3]) for r in ours), ' s')}")


def with_a_large_database():
    with fresh_desk() as desk:
        desk.make_leader("cp1")
        assert desk.load(1000)
        seconds, failed, slowest, lines = under_load(desk, lambda: timed_lines(desk, "cp3", "cp4"))
    own = seconds - others_seconds(lines)
    print(f"1 GB: {own:.0f} s are the plugin's own; {failed} failed, longest stall {slowest:.2f} s")
