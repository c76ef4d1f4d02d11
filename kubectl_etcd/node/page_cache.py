"""Reading a database ahead. etcd would fetch it a page at a time, while all its writes wait."""

from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script

SECONDS = 60


def preload(host: Host, data_dir: str) -> None:
    host.run(Script("etcd/preload"), SECONDS + 10, data_dir=data_dir, limit=str(SECONDS))
