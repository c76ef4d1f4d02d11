import os
import subprocess
import sys
from pathlib import Path

PLUGIN = Path(sys.executable).with_name("kubectl-etcd")


def run_plugin(*words, **environment):
    """With no kubeconfig, unless one is given."""
    done = subprocess.run(
        [PLUGIN, *map(str, words)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
        env={"PATH": os.environ["PATH"], "KUBECONFIG": "/nonexistent", **environment},
    )
    assert "Traceback" not in done.stderr
    return done
