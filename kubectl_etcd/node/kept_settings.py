"""An erased host's settings, as a tar file beside the snapshots on a host that stays."""

import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from datetime import datetime

from kubectl_etcd.core.model.nodes import Node
from kubectl_etcd.hosts import files
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node.paths import SETTINGS_DIR

FORMAT = 1


def archive(name: str, contents: Mapping[str, bytes], node: Node | None, now: datetime) -> bytes:
    about = {"format": FORMAT, "node": name, "keptAt": now.isoformat()}
    node_metadata = node and {
        "labels": node.labels,
        "annotations": node.annotations,
        "taints": [taint.as_in_a_node() for taint in node.taints],
        "providerID": node.provider_id,
    }
    described = json.dumps(about | (node_metadata or {}), indent=2).encode()
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for path, data in {"node.json": described, **contents}.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode, entry.mtime = len(data), 0o600, int(now.timestamp())
            tar.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def keep(host: Host, file: str, data: bytes) -> None:
    host.run(Script("kept-settings/prepare"))
    files.write(host, f"{SETTINGS_DIR}/{file}", data)


def pass_on(source: Host, target: Host, names: Sequence[str]) -> None:
    for name in names:
        keep(target, name, source.run(Script("kept-settings/read"), name=name))
        source.run(Script("kept-settings/remove"), name=name)
