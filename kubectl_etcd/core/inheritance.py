"""What a new node needs from an existing one, and `kubeadm join` does not bring."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from kubectl_etcd.core.model.hosts import UNCOPYABLE, Addon, HostFacts
from kubectl_etcd.core.model.intent import Intent, Replacement, Stage
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.nodes import API_SERVER, KUBERNETES_DIR, MANIFESTS_DIR, KubeadmConfig
from kubectl_etcd.core.model.observation import Observation

ADMIN_CONF, SUPER_ADMIN_CONF = f"{KUBERNETES_DIR}/admin.conf", f"{KUBERNETES_DIR}/super-admin.conf"
_SHARED_KEYS = ("ca.key", "front-proxy-ca.key", "etcd/ca.key", "sa.key")
_SHARED_CERTIFICATES = ("ca.crt", "front-proxy-ca.crt", "etcd/ca.crt", "sa.pub")
_OWN_CERTIFICATES = re.compile(
    r"(apiserver(-etcd-client|-kubelet-client)?|front-proxy-client"
    r"|etcd/(server|peer|healthcheck-client))\.(crt|key)"
)
_OWN_KUBECONFIGS = ("admin", "super-admin", "kubelet", "controller-manager", "scheduler")
# The operating system supplies these, or the pod fills them.
_NEVER_COPIED = ("/usr/share", "/etc/ssl/certs", "/etc/pki", "/etc/localtime", "/var/log", "/dev")
OUTPUT_FLAGS = ("audit-log-path", "log-file", "log-dir", "cert-dir", "data-dir", "wal-dir")


def is_within(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


def shared_keys(config: KubeadmConfig) -> list[str]:
    return _in_pki(config, _SHARED_KEYS)


def _in_pki(config: KubeadmConfig, names: tuple[str, ...]) -> list[str]:
    wanted = (name for name in names if not (config.external and name.startswith("etcd/")))
    return [f"{config.pki_dir}/{name}" for name in wanted]


def shared_pki(config: KubeadmConfig) -> list[str]:
    etcd = config.external
    client = (etcd.ca_file, etcd.cert_file, etcd.key_file) if etcd else ()
    return [*shared_keys(config), *_in_pki(config, _SHARED_CERTIFICATES), *filter(None, client)]


def encryption_files(observation: Observation) -> set[str]:
    """On the hosts, by the flags that run as well as by those that are configured."""
    config, files = observation.cluster.config, set()
    for pod in (n.pods[API_SERVER] for n in observation.cluster.nodes if API_SERVER in n.pods):
        if path := pod.flag("encryption-provider-config"):
            files.add(on_host(path, dict(pod.mounts)))
    if config:
        configured = config.extra_flags.get(API_SERVER, {}).get("encryption-provider-config", ())
        files.update(on_host(path, _mounts(config)) for path in configured)
    return files


def flag_files(config: KubeadmConfig) -> list[str]:
    """Paths that kubeadm-config's flags read."""
    paths = _flag_paths(config, outputs=False)
    return sorted(path for path in paths if not is_the_nodes_own(path, config))


def volume_folders(config: KubeadmConfig) -> list[str]:
    """Extra volumes whose whole content the pods may need."""
    written = _flag_paths(config, outputs=True)
    paths = {volume.host_path for volume in config.extra_volumes}
    return sorted(path for path in paths if is_copied_volume(path, written, config))


def is_copied_volume(path: str, written: Collection[str], config: KubeadmConfig) -> bool:
    too_close = (config.pki_dir, MANIFESTS_DIR, config.data_dir, *written)
    return (
        not any(is_within(path, folder) for folder in _NEVER_COPIED)
        and not any(is_within(other, path) for other in too_close)
        and not is_the_nodes_own(path, config)
    )


def _mounts(config: KubeadmConfig) -> dict[str, str]:
    return {volume.mount_path: volume.host_path for volume in config.extra_volumes}


def _flag_paths(config: KubeadmConfig, *, outputs: bool) -> set[str]:
    return {
        on_host(value, _mounts(config))
        for flags in config.extra_flags.values()
        for flag, values in flags.items()
        for value in values
        if value.startswith("/") and (flag in OUTPUT_FLAGS) == outputs
    }


def on_host(path: str, mounts: Mapping[str, str]) -> str:
    for inside in sorted(mounts, key=len, reverse=True):
        if is_within(path, inside):
            return str(mounts[inside] / PurePosixPath(path).relative_to(inside))
    return path


def is_the_nodes_own(path: str, config: KubeadmConfig) -> bool:
    return path in (f"{KUBERNETES_DIR}/{name}.conf" for name in _OWN_KUBECONFIGS) or bool(
        _OWN_CERTIFICATES.fullmatch(path.removeprefix(f"{config.pki_dir}/"))
    )


def donor_for(
    observation: Observation, intent: Intent, replacement: Replacement
) -> tuple[ControlPlaneNode, HostFacts] | None:
    """The healthy node to copy from: for choice, the one that the newcomer replaces."""
    config = observation.cluster.config
    keys = shared_pki(config) if config else []
    old = replacement.old.address if replacement.old else None
    donors = [
        (cp_node, facts)
        for cp_node in observation.cluster.cp_nodes
        if (cp_node.is_healthy_voter if cp_node.is_stacked else cp_node.serves_api)
        if (facts := observation.proved_host(cp_node))
        if not (replacement.in_place and cp_node.address == old)
        if not (
            replacement.new
            and replacement.new.address == cp_node.address
            and replacement.new.stage is not Stage.PLANNED
        )
        if not (
            replacement.new
            and cp_node.member
            and intent.newcomer(replacement.new, observation.cluster.etcd) == cp_node.member
        )
    ]
    return max(
        donors,
        key=lambda donor: (all(key in donor[1].files for key in keys), donor[0].address == old),
        default=None,
    )


@dataclass(frozen=True)
class Inheritance:
    files: tuple[str, ...]
    addons: tuple[Addon, ...]
    # Without these the node cannot work, or would work with other keys.
    missing: tuple[str, ...]
    # Static pods that the node would do without.
    left_behind: tuple[str, ...]


def inheritance(config: KubeadmConfig, donor: HostFacts, successor: HostFacts) -> Inheritance:
    missing = [
        f"{path} is not on {donor.hostname}; an external CA is not supported"
        for path in shared_pki(config)
        if path not in donor.files
    ]
    read_by_flags, folders = flag_files(config), volume_folders(config)
    wanted = {*shared_pki(config), *read_by_flags}
    wanted |= {path for path in donor.files if any(is_within(path, top) for top in folders)}
    files = []
    for path in sorted(wanted & set(donor.files)):
        theirs, ours = donor.files[path], successor.files.get(path)
        if successor.leftovers and is_within(path, config.pki_dir):
            ours = None  # the reset that comes first empties this folder
        if ours is None and theirs == UNCOPYABLE:
            missing.append(f"{path} is a socket or too large to copy")
        elif ours is None:
            files.append(path)
        elif ours != theirs and (path in read_by_flags or path in shared_pki(config)):
            missing.append(f"{path} differs from the one on {donor.hostname}")

    present = {addon.file for addon in successor.addons}
    absent = [addon for addon in donor.addons if addon.file not in present]
    hindrances = {addon.file: _hindrance(addon, donor, successor) for addon in absent}
    return Inheritance(
        tuple(files),
        tuple(addon for addon in absent if not hindrances[addon.file]),
        tuple(missing),
        tuple(f"{MANIFESTS_DIR}/{file} {why}" for file, why in hindrances.items() if why),
    )


def _hindrance(addon: Addon, donor: HostFacts, successor: HostFacts) -> str | None:
    # Not every address of the donor's: one may be the floating address that the pod manages.
    for word in filter(None, (donor.hostname, donor.peer_facing_address, donor.default_address)):
        if re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w.-])", addon.text):
            return f"names {word}"
    if mounts := [p for p in addon.host_paths if p not in (ADMIN_CONF, SUPER_ADMIN_CONF)]:
        return f"mounts {mounts[0]}"
    if addon.interface and addon.interface not in successor.interfaces:
        return f"uses {addon.interface}, which {successor.hostname} does not have"
    return None if addon.text else "could not be read"
