"""A script that outlives the connection that started it. A host runs one at a time."""

from dataclasses import dataclass

from kubectl_etcd.hosts.files import PUT, fingerprint
from kubectl_etcd.hosts.host import Host, with_variables

# In memory, so that nothing in it survives a reboot.
JOB_DIR = "/run/kubectl-etcd"
UNIT = "kubectl-etcd-job"
IS_RUNNING = f"systemctl is-active --quiet {UNIT}"

_MAIN = f"""
cd {JOB_DIR}; sh job.sh >job.log 2>&1; code=$?
rm -f job.sh job.input; echo $code >job.tmp; mv job.tmp job.code
"""
_START = f"""{PUT}
! {IS_RUNNING} || fail "an earlier join or reset is still running"
umask 077; mkdir -p {JOB_DIR}; cd {JOB_DIR}; rm -f job.*
put job.sh 600 "$whole"; put_text job.main 600 "$main"
systemctl reset-failed {UNIT} 2>/dev/null || true
systemd-run --quiet --collect --unit={UNIT} /bin/sh {JOB_DIR}/job.main
"""
_POLL = f"""
cd {JOB_DIR} 2>/dev/null || {{ echo lost; exit; }}
for _ in $(seq 20); do [ -e job.code ] || sleep 0.1; done
if {IS_RUNNING}; then echo running; else cat job.code 2>/dev/null || echo lost; fi
grep -v '^{{"level"' job.log 2>/dev/null | tail -n 40
"""


@dataclass(frozen=True)
class JobState:
    is_running: bool
    # None while it runs, and if it was stopped or the host restarted.
    code: int | None
    log: str


def start(host: Host, script: str, **variables: str) -> None:
    """The script travels on standard input, so its variables may be secrets."""
    data = with_variables(script, variables).encode()
    host.run(_START, stdin=data, whole=fingerprint(data), main=_MAIN)


def poll(host: Host) -> JobState:
    """Waits up to two seconds for the job to end."""
    state, _, log = host.run(_POLL).decode(errors="replace").partition("\n")
    return JobState(state == "running", int(state) if state.isdigit() else None, log)


def stopping(unit: str) -> str:
    """A transient unit may end by itself at any moment, and systemd then fails to stop it."""
    runs = f"systemctl is-active --quiet {unit}"
    return f'! {runs} || systemctl stop {unit} || ! {runs} || fail "{unit} does not stop"'


def stop(host: Host) -> None:
    host.run(f"{stopping(UNIT)}; rm -rf {JOB_DIR}", seconds=120)
