"""The operator's own script, for what the plugin cannot know: a balancer, DNS, monitoring."""

import contextlib
import os
import signal
import subprocess
from dataclasses import replace

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.plan import Step
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import balancer
from kubectl_etcd.support.threads import spawn

JOINED, RETIRING = "joined", "retiring"


def joined(run: Run, step: Step) -> None:
    new = run.intent.swaps[step.swap].new
    assert new is not None
    call(run, JOINED, new.name, new.address)
    run.record(run.intent.with_arrival(step.swap, replace(new, is_announced=True)))


def retiring(run: Run, step: Step) -> None:
    old = run.intent.swaps[step.swap].old
    assert old is not None
    serves = any(s.serves_api and s.node and s.node.uid == old.node_uid for s in run.cluster.seats)
    # The hook may take it out of a balancer. For a floating address, it may be what moves that.
    if serves and not run.survey.endpoint_floats:
        balancer.wait_for_one_that_stays(run, old)
    call(run, RETIRING, old.name, old.address)


def call(run: Run, event: str, node: str, address: str) -> None:
    assert run.conduct.hook is not None
    run.check_lock()
    own = run.session.api.kubeconfig
    told = {"EVENT": event, "NODE": node, "ADDRESS": address, "CONTEXT": own.context}
    variables = {f"KUBECTL_ETCD_{name}": value for name, value in told.items()}
    script = subprocess.Popen(
        ["sh", "-c", run.conduct.hook],
        env={**os.environ, **variables, "KUBECONFIG": own.paths},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
    )

    def relay() -> None:
        for line in script.stdout or ():
            run.reporter.note(f"hook: {line.decode(errors='replace').rstrip()}")

    relayed = spawn(relay)
    try:
        run.wait("the hook", lambda: script.poll() is not None, pause=0.05)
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
