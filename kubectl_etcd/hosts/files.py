"""Reading parts of a file on a host."""

from kubectl_etcd.hosts.host import Host

_READ = """
[ -f "$path" ] || fail "$path is not a plain file"
tail -c "+$start" "$path" 2>/dev/null | head -c "$length"
"""


def read_part(host: Host, path: str, offset: int, length: int) -> bytes:
    return host.run(_READ, path=path, start=str(offset + 1), length=str(length))
