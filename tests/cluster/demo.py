"""`make demo`: status and replace on a real three-node cluster, with clients writing."""

import subprocess
import sys

from tests.cluster.desk import fresh_desk
from tests.lab.shell import LabError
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
        show(desk, "status")
        with witness(desk.lab):
            show(desk, "replace", desk.leader(), "--with", "cp4", "--yes")
        show(desk, "status")


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
