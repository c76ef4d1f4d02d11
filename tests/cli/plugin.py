import os
import subprocess
import sys
from pathlib import Path

PLUGIN = Path(sys.executable).with_name("kubectl-etcd")


def start_plugin(*words, **environment):
    """With no kubeconfig, unless one is given."""
    return subprocess.Popen(
        [PLUGIN, *map(str, words)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={"PATH": os.environ["PATH"], "KUBECONFIG": "/nonexistent", **environment},
    )


def run_plugin(*words, **environment):
    with start_plugin(*words, **environment) as process:
        try:
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert "Traceback" not in err
    return subprocess.CompletedProcess(words, process.returncode, out, err)
