"""The files on a host that a setting cannot do without."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kubectl_etcd.core import inheritance
from kubectl_etcd.core.model.nodes import KubeadmConfig, StaticPod
from kubectl_etcd.core.settings.model import KUBELET, Path, Tree
from kubectl_etcd.core.settings.pods import as_static_pod, host_path

_KUBELET_READS = (
    *("client-ca-file", "image-credential-provider-bin-dir", "image-credential-provider-config"),
    *("resolv-conf", "tls-cert-file", "tls-private-key-file"),
    *("clientCAFile", "resolvConf", "tlsCertFile", "tlsPrivateKeyFile"),
)
_SERVING = re.compile(r"(peer-|tls-)?(cert|(private-)?key)-file|tls(Cert|PrivateKey)File")


@dataclass(frozen=True)
class Need:
    path: str
    # A volume that does without content. The kubelet makes it, unless its type is Directory.
    may_be_empty: bool = False
    must_be_made: bool = False
    # A folder whose content is the system's, or the pod's own output.
    is_copied: bool = True
    # A serving certificate, which may name its own host alone.
    names_its_host: bool = False
    # Each host has its own, as with resolv.conf.
    may_differ: bool = False


def needs_of(
    path: Path, value: Any, pods: Mapping[str, Tree], config: KubeadmConfig
) -> Iterator[Need]:
    """`pods` are the trees of the new node's."""
    part, kind, name = (*path, "")[:3]
    if value is None:
        return
    if part == KUBELET:
        key = path[-1]
        for file in (value if isinstance(value, list) else [value]) * (key in _KUBELET_READS):
            if file and not is_given(file, config):
                is_serving = bool(_SERVING.fullmatch(key))
                yield Need(file, names_its_host=is_serving, may_differ=key.startswith("resolv"))
    elif kind == "flags" and name not in inheritance.OUTPUT_FLAGS:
        words = (word for each in value for word in re.split("[,:]", each))
        for file in _on_host(as_static_pod(pods[part]), words):
            if not is_given(file, config) and not name.endswith("-dir"):
                yield Need(file, names_its_host=bool(_SERVING.fullmatch(name)))
    elif kind == "volumes" and (folder := host_path(volume := pods[part]["volumes"][name])):
        pod = as_static_pod(pods[part])
        outputs = (each for flag in inheritance.OUTPUT_FLAGS for each in pod.flags.get(flag, ()))
        kind = volume["hostPath"].get("type", "")
        is_copied = inheritance.is_copied_volume(folder, set(_on_host(pod, outputs)), config)
        if is_copied or kind == "Directory":
            may_be_empty = kind in ("", "Directory", "DirectoryOrCreate", "FileOrCreate")
            yield Need(folder, may_be_empty, kind == "Directory", is_copied)


def _on_host(pod: StaticPod, words: Iterator[str]) -> Iterator[str]:
    """A path outside every mount is in the image."""
    for word in words:
        if any(inheritance.is_within(word, inside) for inside in pod.mounts):
            yield inheritance.on_host(word, pod.mounts)


def is_given(file: str, config: KubeadmConfig) -> bool:
    """Any join brings it, or makes it."""
    return inheritance.is_the_nodes_own(file, config) or file in inheritance.shared_pki(config)
