"""The operator's own script, for what the plugin cannot know: a balancer, DNS, monitoring."""

import contextlib
import os
import signal
import subprocess

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.engine.control import Control
from kubectl_etcd.kube.api import Api
from kubectl_etcd.support.threads import spawn

JOINED, RETIRING = "joined", "retiring"


def call(hook: str, event: str, node: str, address: str, control: Control, api: Api) -> None:
    control.lock.check()
    own = api.kubeconfig
    told = {"EVENT": event, "NODE": node, "ADDRESS": address, "CONTEXT": own.context}
    variables = {f"KUBECTL_ETCD_{name}": value for name, value in told.items()}
    script = subprocess.Popen(
        ["sh", "-c", hook],
        env={**os.environ, **variables, "KUBECONFIG": own.paths},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
    )

    def relay() -> None:
        for line in script.stdout or ():
            control.note(f"hook: {line.decode(errors='replace').rstrip()}")

    relayed = spawn(relay)
    try:
        control.wait("the hook", lambda: script.poll() is not None, pause=0.05)
    except BaseException:
        with contextlib.suppress(OSError):
            os.killpg(script.pid, signal.SIGTERM)
        raise
    with contextlib.suppress(TimeoutError):  # a child of the script may keep the pipe open
        relayed.result(1)
    if script.returncode:
        raise Failure(
            f"The hook failed for {node} ({event}), with exit status {script.returncode}."
        )
