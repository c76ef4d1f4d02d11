"""The snapshot before a change. It holds every Secret, so it stays on control-plane hosts."""

from datetime import datetime

from kubectl_etcd.core.installation import Installation
from kubectl_etcd.core.nodes import STATE_DIR
from kubectl_etcd.hosts.files import DRAFTS, PUT
from kubectl_etcd.hosts.host import Host, copy
from kubectl_etcd.kubeadm.paths import PROCESSES, SNAPSHOT_DIR

KEPT = 2

_FUNCTIONS = f"""{PUT}
umask 077; mkdir -p {SNAPSHOT_DIR}; chmod 700 {STATE_DIR} {SNAPSHOT_DIR}; cd {SNAPSHOT_DIR}
rm -f incoming* {DRAFTS}; trap 'rm -f incoming*' EXIT
keep() {{
  put "$name" 600 snapshot
  ls -r | grep '[.]db$' | grep -vxF "$name" | tail -n +{KEPT} | xargs rm -f
}}
"""
# Hosts have no etcdctl, but the member's own container does.
_TAKE = f"""{PROCESSES}
etcdctl=$(members_programs)/etcdctl || fail "no etcdctl is beside the etcd on $data_dir"
env -i "$etcdctl" --endpoints="$url" --cacert="$ca" --cert="$cert" --key="$key" \\
  --command-timeout="${{limit}}s" snapshot save incoming >&2
"""
_SAVE = f"{_FUNCTIONS}{_TAKE}keep <incoming"
# Once it is open, the file needs no name, and so cannot be left behind.
SEND = f"""
scratch=; trap 'rm -rf "$scratch"' EXIT; fail_on_signals
umask 077; mkdir -p {STATE_DIR}; scratch=$(mktemp -dp {STATE_DIR}); readonly scratch; cd "$scratch"
{_TAKE}
exec <incoming; rm -r "$scratch"; rmdir {STATE_DIR} 2>/dev/null || true
cat
"""


def variables(own: Installation, url: str, seconds: float) -> dict[str, str]:
    """For the scripts that take one."""
    files = dict(zip(("ca", "cert", "key"), own.client_files, strict=True))
    folders = {"data_dir": own.data_dir, "programs_dir": own.programs_dir}
    return {**files, **folders, "url": url, "limit": f"{seconds:.0f}"}


def save(host: Host, own: Installation, url: str, now: datetime, seconds: float) -> str:
    name = f"{now:%Y%m%dT%H%M%SZ}.db"
    host.run(_SAVE, seconds + 30, b"", name=name, **variables(own, url, seconds))
    return f"{SNAPSHOT_DIR}/{name}"


def pass_on(source: Host, target: Host, name: str, seconds: float) -> None:
    send, take = f'cat "{SNAPSHOT_DIR}/$name"', f"{_FUNCTIONS}keep"
    copy(source, send, target, take, seconds, name=name)


def discard(host: Host) -> None:
    host.run(f"rm -rf {SNAPSHOT_DIR}")
