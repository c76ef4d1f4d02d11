"""The values that the rest of this package works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubectl_etcd.core.model.nodes import Flags

KUBELET = "kubelet"
KUBELET_DIR = "/var/lib/kubelet"
KUBELET_CONFIG, KUBEADM_FLAGS = f"{KUBELET_DIR}/config.yaml", f"{KUBELET_DIR}/kubeadm-flags.env"

Tree = dict[str, Any]
Path = tuple[str, ...]
# A path starts with a component's name, or KUBELET. None stands for what was taken out.
Settings = dict[Path, Any]


@dataclass(frozen=True)
class Kubelet:
    # Of its process. If none runs, those in its files.
    flags: Flags = field(default_factory=dict)
    # None if it is missing, or is no YAML.
    config: Tree | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    # The environment files that its unit names, whether or not they exist.
    environment_files: tuple[str, ...] = ()
    # By path: drop-ins, environment files and kubeadm patches that no package or kubeadm wrote.
    files: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NodeSettings:
    """A node as it was read: from its host, or else from its mirror pods."""

    # Pods by component.
    manifests: Mapping[str, Tree] = field(default_factory=dict)
    mirror_pods: Mapping[str, Tree] = field(default_factory=dict)
    # Other files that define one of those pods differently, such as etcd.yaml.backup.
    differing_copies: tuple[str, ...] = ()
    # What kubeadm builds for a node of this name and address.
    built: Mapping[str, Tree] = field(default_factory=dict)
    kubelet: Kubelet = field(default_factory=Kubelet)
    # In its API server's certificate.
    certificate_names: tuple[str, ...] = ()
    # Why its host was not read, or kubeadm built nothing.
    failure: str = ""

    def pod(self, component: str) -> Tree | None:
        return self.manifests.get(component) or self.mirror_pods.get(component)


@dataclass(frozen=True)
class Omission:
    setting: str
    reason: str
    # Then it is `config-drift`, and this says what to do. Otherwise the plan only lists it.
    cure: str = ""
    is_acceptable: bool = True


@dataclass(frozen=True)
class Copy:
    """A file for the new host, from whichever host has this very content. No record holds it."""

    path: str
    sha256: str
    # For one of the kubelet's files: the names and addresses that change in it.
    renames: Mapping[str, str] | None = None
    # Then this is the SHA-256 of the result.
    becomes: str = ""


@dataclass(frozen=True)
class Carried:
    """What a new node gets beyond what kubeadm builds, with its own name and addresses."""

    # Whose these are, such as "cp1" or "cp2 and cp3".
    origin: str = ""
    settings: Mapping[Path, Any] = field(default_factory=dict)
    # Those of the kubelet's flags that none of its files gives.
    kubelet_arguments: Flags = field(default_factory=dict)
    copies: tuple[Copy, ...] = ()
    # That volumes need, even if they stay empty.
    folders: tuple[str, ...] = ()
    # The kubelet's files that the host has already, as they should be.
    present: tuple[str, ...] = ()
    # Set if it is not kubeadm-config's.
    data_dir: str | None = None
    omissions: tuple[Omission, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.settings or self.copies)

    def of(self, *start: str) -> Settings:
        """The settings under this path, without it."""
        found = self.settings.items()
        return {path[len(start) :]: value for path, value in found if path[: len(start)] == start}
