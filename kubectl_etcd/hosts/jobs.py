"""A script that outlives the connection that started it. A host runs one at a time."""

from dataclasses import dataclass

from kubectl_etcd.hosts.files import fingerprint
from kubectl_etcd.hosts.host import Host, with_variables
from kubectl_etcd.hosts.script import Script

# In memory, so that nothing in it survives a reboot.
JOB_DIR = "/run/kubectl-etcd"


@dataclass(frozen=True)
class JobState:
    is_running: bool
    # None while it runs, and if it was stopped or the host restarted.
    code: int | None
    log: str


def start(host: Host, script: Script, **variables: str) -> None:
    """The script travels on standard input, so its variables may be secrets."""
    data = with_variables(script, variables).encode()
    host.run(
        Script("jobs/start"), stdin=data, whole=fingerprint(data), main=Script("jobs/main").text
    )


def poll(host: Host) -> JobState:
    """Waits up to two seconds for the job to end."""
    state, _, log = host.run(Script("jobs/poll")).decode(errors="replace").partition("\n")
    return JobState(state == "running", int(state) if state.isdigit() else None, log)


def stop(host: Host) -> None:
    host.run(Script("jobs/stop"), seconds=120)
