"""Reads a node's manifests, patches and kubelet settings from its host. No key is read."""

import base64
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from posixpath import basename
from typing import Any

import yaml

from kubectl_etcd.core.model.nodes import (
    COMPONENTS,
    MANIFESTS_DIR,
    PARKED_DIR,
    KubeadmConfig,
    parse_flags,
)
from kubectl_etcd.core.settings.kubelet import flags_in, variables_in
from kubectl_etcd.core.settings.model import (
    KUBEADM_FLAGS,
    KUBELET_CONFIG,
    Kubelet,
    NodeSettings,
    Tree,
)
from kubectl_etcd.core.settings.pods import is_pod
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.report import Report
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support import certificates

_NOT_ITS_OWN = (KUBEADM_FLAGS, KUBELET_CONFIG, "/etc/environment")


@dataclass(frozen=True)
class Reading:
    node: NodeSettings
    # Each file that it was read from, by its path.
    files: Mapping[str, bytes]


def read(host: Host, config: KubeadmConfig) -> Reading:
    output = host.run(Script("examine/settings"), pki=config.pki_dir)
    return parse(output.decode(errors="surrogateescape"))


def parse(output: str) -> Reading:
    said = Report(output)

    def files(*kinds: str) -> dict[str, bytes]:
        lines = (line.partition(" ") for kind in kinds for line in said[kind])
        return {path: base64.b64decode(data) for data, _, path in lines}

    def texts(*kinds: str) -> dict[str, str]:
        return {path: data.decode(errors="surrogateescape") for path, data in files(*kinds).items()}

    assigned = (word.partition("=") for word in shlex.split(said.one("environment")))
    variables = {name: value for name, _, value in assigned}
    for text in texts("variables").values():
        variables |= variables_in(text)
    own = texts("variables", "config", "file") | {
        path: text for path, text in texts("drop-in").items() if _is_hand_written(path)
    }
    in_files = texts("unit", "drop-in", "variables").values()
    kubelet = Kubelet(
        parse_flags(said["word"]) if said["word"] else flags_in(in_files),
        next(map(tree_in, files("config").values()), None),
        variables,
        tuple(said["environment-file"]),
        {path: text for path, text in own.items() if path not in _NOT_ITS_OWN},
    )
    found = (c for pem in files("certificate").values() for c in certificates.parse(pem)[:1])
    names = tuple(name for each in found for name in certificates.describe(each, "").names)
    pods = pods_in(manifests := files("manifest"))
    each = ((path, pods_in({path: data})) for path, data in manifests.items())
    differing = tuple(path for path, own in each if any(own[name] != pods[name] for name in own))
    node = NodeSettings(pods, {}, differing, kubelet=kubelet, certificate_names=names)
    read_from = files("manifest", "unit", "drop-in", "variables", "config", "file").items()
    return Reading(node, {p.replace(PARKED_DIR, MANIFESTS_DIR): data for p, data in read_from})


def _is_hand_written(path: str) -> bool:
    is_the_kubelets = path.startswith("/etc/") and "/kubelet.service.d/" in path
    return is_the_kubelets and not path.endswith("/10-kubeadm.conf")


def pods_in(files: Mapping[str, bytes]) -> dict[str, Tree]:
    """By component. Of two files for one pod, the one with kubeadm's name counts."""
    paths = sorted(files, key=lambda path: basename(path).removesuffix(".yaml") in COMPONENTS)
    pods = (tree for tree in (tree_in(files[path]) for path in paths) if tree and is_pod(tree))
    return {pod["metadata"]["name"]: pod for pod in pods if pod["metadata"]["name"] in COMPONENTS}


def tree_in(data: bytes | str) -> Tree | None:
    """With only what JSON can hold, as Kubernetes reads it."""
    try:
        tree: Any = json.loads(json.dumps(next(yaml.safe_load_all(data), None), default=str))
    except (yaml.YAMLError, ValueError, TypeError):
        return None
    return tree if isinstance(tree, dict) else None
