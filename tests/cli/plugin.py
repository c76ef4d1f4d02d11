import contextlib
import os
import subprocess
import sys
from pathlib import Path

PLUGIN = Path(sys.executable).with_name("kubectl-etcd")


@contextlib.contextmanager
def start_plugin(*words, **environment):
    """With no kubeconfig, unless one is given."""
    with subprocess.Popen(
        [PLUGIN, *map(str, words)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={"PATH": os.environ["PATH"], "KUBECONFIG": "/nonexistent", **environment},
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run_plugin(*words, **environment):
    with start_plugin(*words, **environment) as process:
        out, err = process.communicate(timeout=60)
    assert "Traceback" not in err
    return subprocess.CompletedProcess(words, process.returncode, out, err)
