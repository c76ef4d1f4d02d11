"""Container images packed from local binaries, so that the lab needs no registry."""

import hashlib
import io
import json
import platform
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path

from tests.lab.shell import run

# Dozens of Go programs share this machine. Their idle threads and collectors would fill it.
THRIFT = ("GOMAXPROCS=1", "GOGC=300")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def pack(out: Path, name: str, binaries: Sequence[Path], entrypoint: Sequence[str] = ()) -> None:
    layer = _layer(binaries)
    config = {
        "architecture": ARCHITECTURES[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/usr/local/bin", *THRIFT], "Entrypoint": list(entrypoint)},
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
    }
    index = [{"Config": "config", "RepoTags": [name], "Layers": ["layer"]}]
    with tarfile.open(out, "w") as archive:
        _add(archive, "layer", layer)
        _add(archive, "config", json.dumps(config).encode())
        _add(archive, "manifest.json", json.dumps(index).encode())


def _layer(binaries: Sequence[Path]) -> bytes:
    # /bin/sh stands in for position-independent Go binaries: ldd does not list their loader.
    linked = run("ldd", "/bin/sh", *binaries, check=False).stdout
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as layer:
        for library in sorted(set(re.findall(r"(/\S+) \(0x", linked))):
            layer.add(library, library[1:])
        for binary in binaries:
            layer.add(binary, f"usr/local/bin/{binary.name}")
    return buffer.getvalue()


def _add(archive: tarfile.TarFile, name: str, data: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    archive.addfile(entry, io.BytesIO(data))
