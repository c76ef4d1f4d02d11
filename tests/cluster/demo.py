"""`make demo`: replacing a hand-tuned node of a real three-node cluster, with clients writing."""

import subprocess
import sys

from tests.cluster.desk import fresh_desk
from tests.cluster.likeness import portrait
from tests.lab.shell import LabError
from tests.lab.tuning import tune
from tests.lab.witness import witness


def show(desk, *words):
    print(f"\n$ kubectl etcd {' '.join(words)}", flush=True)
    argv = desk.lab.desk_command("kubectl", "etcd", *words, *desk.ssh, plugin=desk.plugin)
    if code := subprocess.run(argv).returncode:
        sys.exit(code)


def main():
    print(
        "Starting cp1 to cp3 and a spare, cp4. The first time takes about five minutes.", flush=True
    )
    with fresh_desk() as desk:
        print("Tuning cp2 by hand: its kubelet, three manifests and its Node.", flush=True)
        plain = portrait(desk.lab, "cp2")
        tune(desk.lab, "cp2")
        old = portrait(desk.lab, "cp2")
        show(desk, "status")
        with witness(desk.lab):
            show(desk, "replace", "cp2", "--with", "cp4", "--yes")
        show(desk, "status")
        if differences := old ^ portrait(desk.lab, "cp4"):
            sys.exit("cp4 differs from cp2 in:\n" + "\n".join(sorted(differences)))
        print(
            f"\ncp4 is like cp2 in all {len(old)} flags, variables, volumes, lines of files, "
            f"labels and annotations that were compared. {len(old - plain)} were set by hand."
        )


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
