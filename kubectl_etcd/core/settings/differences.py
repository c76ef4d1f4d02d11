"""A node's settings: where it differs from what kubeadm builds."""

import re
from typing import Any

from kubectl_etcd.core.model.nodes import API_SERVER, ETCD, KubeadmConfig
from kubectl_etcd.core.settings.kubelet import is_blank
from kubectl_etcd.core.settings.model import KUBELET, NodeSettings, Path, Settings, Tree
from kubectl_etcd.core.settings.pods import tree_of
from kubectl_etcd.core.settings.trees import compare

# These count only at a member's first start.
_FIRST_START = re.compile(r"(ETCD_)?initial[-_]cluster([-_]state|[-_]token)?", re.IGNORECASE)
# kubeadm mounts those of these folders that the host has.
_SYSTEM_VOLUMES = re.compile(r"ca-certs|etc-pki.*|(etc|usr(-local)?-share)-ca-certificates")
# Admission may have changed the rest of a mirror pod.
_SHOWN_BY_A_MIRROR_POD = ("program", "flags", "env", "mounts", "volumes", "container")
_KUBEADMS_FLAGS = (
    "bootstrap-kubeconfig",
    "config",
    "container-runtime-endpoint",
    "hostname-override",
    "kubeconfig",
    "pod-infra-container-image",
)
# kubeadm sets this where systemd-resolved runs.
_RESOLVED = "/run/systemd/resolve/resolv.conf"


def of_pod(node: NodeSettings, component: str, config: KubeadmConfig) -> Settings | None:
    """None if the node shows nothing of that component."""
    is_mirror = component not in node.manifests
    if not (pod := node.pod(component)) or component not in node.built:
        return None
    built, actual = tree_of(node.built[component], component), tree_of(pod, component)

    def is_a_setting(kind: str, key: str = "", *_: str) -> bool:
        if is_mirror and kind not in _SHOWN_BY_A_MIRROR_POD:
            return False
        if kind in ("volumes", "mounts"):
            mount = actual["mounts"].get(key) or built["mounts"].get(key) or {"name": key}
            return not _SYSTEM_VOLUMES.fullmatch(mount.get("name", ""))
        if component == API_SERVER and config.external:
            return not key.startswith("etcd-servers")  # the plugin keeps these in step
        return not (component == ETCD and _FIRST_START.fullmatch(key))

    found = compare(built, actual).items()
    return {(component, *path): value for path, value in found if is_a_setting(*path)}


def of_kubelet(node: NodeSettings, shared_config: Tree | None) -> Settings | None:
    """`shared_config` is that of the ConfigMap kubelet-config."""
    own = node.kubelet
    if own.config is None:
        return None
    flags = {name: list(dict.fromkeys(values)) for name, values in own.flags.items()}
    config = compare(_stated(shared_config or own.config), _stated(own.config), (KUBELET, "config"))
    kinds: dict[str, dict[str, Any]] = {
        "flags": {name: values for name, values in flags.items() if name not in _KUBEADMS_FLAGS},
        "files": {path: text for path, text in own.files.items() if not is_blank(text)},
        "env": {
            name: value
            for name, value in own.variables.items()
            if value and not name.startswith("KUBE") and name != "PATH"
        },
    }
    found: dict[Path, Any] = {
        (KUBELET, kind, key): value for kind, part in kinds.items() for key, value in part.items()
    }
    return found | config


def _stated(config: Tree) -> Tree:
    """Without what kubeadm writes for a field that nobody has set, or sets for each host."""
    found = {
        key: _stated(value) if isinstance(value, dict) else value for key, value in config.items()
    }
    return {
        key: value
        for key, value in found.items()
        if value not in (None, "", "0s", {}, _RESOLVED) and key != "containerRuntimeEndpoint"
    }
