"""Reading a database ahead. etcd would fetch it a page at a time, while all its writes wait."""

from kubectl_etcd.hosts.host import Host

# One that does not fit would only push out what is in use.
_PRELOAD = """
database=$data_dir/member/snap/db
spare=$(awk '/^MemAvailable:/ {print $2}' /proc/meminfo)
needed=$(du -k "$database" | cut -f1)
[ "$needed" -gt $((spare / 2)) ] || timeout "$limit" cat "$database" >/dev/null
"""
SECONDS = 60


def preload(host: Host, data_dir: str) -> None:
    host.run(_PRELOAD, SECONDS + 10, data_dir=data_dir, limit=str(SECONDS))
