"""`snapshot save` against etcdctl, for a database of 2 GB on loopback."""

import contextlib
import os
import tempfile
from pathlib import Path

from tests.bench.measure import compare, cost_of, spread
from tests.etcd.loopback import CLIENT_FILES, Loopback
from tests.lab import tools
from tests.lab.shell import BASE

RUNS, MEGABYTES = 5, 2000


def main():
    plugin = tools.plugin() / "bin/kubectl-etcd"
    with tempfile.TemporaryDirectory(dir=BASE) as folder, contextlib.ExitStack() as stack:
        etcd, file = Loopback(Path(folder), stack), Path(folder, "backup.db")
        etcd.start(0, [0], f"--quota-backend-bytes={8 * 1024**3}")
        etcd.wait_until_healthy(0)
        client, value = etcd.client("grpc", 0, seconds=60), os.urandom(500_000).hex()
        for number in range(MEGABYTES):
            client.put(f"key-{number}", value)
        tls = (
            f"--{f}={etcd.pki / n}"
            for f, n in zip(("cacert", "cert", "key"), CLIENT_FILES, strict=True)
        )
        etcdctl = (etcd.programs / "etcdctl", f"--endpoints={etcd.url(0)}", *tls)

        def save(*argv):
            file.unlink(missing_ok=True)
            return cost_of(argv, {"KUBECONFIG": "/nonexistent"})

        runs = [
            (
                save(plugin, "snapshot", "save", file, *etcd.flags),
                save(*etcdctl, "snapshot", "save", file),
            )
            for _ in range(RUNS)
        ]
        megabytes = file.stat().st_size / 1e6
    speeds = ([megabytes / cost.seconds for cost in side] for side in zip(*runs, strict=True))
    compare(f"{megabytes:.0f} MB", *speeds, " MB/s")
    print(f"peak memory: {spread((ours.megabytes for ours, _ in runs), ' MB')}")
