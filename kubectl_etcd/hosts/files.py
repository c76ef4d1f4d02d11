"""Reading parts of a file on a host, and writing one whole or not at all."""

import hashlib

from kubectl_etcd.hosts.host import Host, copy
from kubectl_etcd.hosts.script import Script


def read_part(host: Host, path: str, offset: int, length: int) -> bytes:
    return host.run(Script("files/read-part"), path=path, start=str(offset + 1), length=str(length))


def write(host: Host, path: str, data: bytes, mode: int = 0o600) -> None:
    """Makes missing folders, and follows a link. If it fails, the file is as it was."""
    host.run(Script("files/write"), 60, data, path=path, mode=f"{mode:o}", whole=fingerprint(data))


def pass_on(source: Host, target: Host, path: str, seconds: float) -> None:
    """Writes one host's file, with its mode, to the same path on another."""
    mode, _, whole = (
        source.run(Script("files/describe"), seconds, path=path).decode().strip().partition(" ")
    )
    copy(
        source,
        Script("files/read"),
        target,
        Script("files/write"),
        seconds,
        path=path,
        mode=mode,
        whole=whole,
    )


def fingerprint(data: bytes) -> str:
    """What lib/put.sh holds its input against."""
    return f"{len(data)} {hashlib.sha256(data).hexdigest()}"
