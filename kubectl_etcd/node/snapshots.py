"""The snapshot before a change. It holds every Secret, so it stays on control-plane hosts."""

from datetime import datetime

from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.hosts.host import Host, copy
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node.paths import SNAPSHOT_DIR

SEND = Script("snapshots/stream")


def variables(own: Installation, url: str, seconds: float) -> dict[str, str]:
    """For the scripts that take one."""
    files = dict(zip(("ca", "cert", "key"), own.client_files, strict=True))
    folders = {"data_dir": own.data_dir, "programs_dir": own.programs_dir}
    return {**files, **folders, "url": url, "limit": f"{seconds:.0f}"}


def save(host: Host, own: Installation, url: str, now: datetime, seconds: float) -> str:
    name = f"{now:%Y%m%dT%H%M%SZ}.db"
    host.run(Script("snapshots/save"), seconds + 30, b"", name=name, **variables(own, url, seconds))
    return f"{SNAPSHOT_DIR}/{name}"


def pass_on(source: Host, target: Host, name: str, seconds: float) -> None:
    send, take = Script("snapshots/send"), Script("snapshots/receive")
    copy(source, send, target, take, seconds, name=name)


def discard(host: Host) -> None:
    host.run(Script("snapshots/discard"))
