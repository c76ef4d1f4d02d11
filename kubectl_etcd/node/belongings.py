"""Bringing a new host the files that `kubeadm join` does not bring."""

import base64
import hashlib
from collections.abc import Mapping, Sequence

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.inheritance import ADMIN_CONF, SUPER_ADMIN_CONF
from kubectl_etcd.core.model.hosts import Addon
from kubectl_etcd.core.model.manifest import with_strings
from kubectl_etcd.core.model.nodes import MANIFESTS_DIR, KubeadmConfig
from kubectl_etcd.core.settings.model import Copy
from kubectl_etcd.core.settings.renaming import portable_text, renamed
from kubectl_etcd.hosts import files
from kubectl_etcd.hosts.host import Host, copy
from kubectl_etcd.hosts.script import Script


def carry(donor: Host, new_host: Host, digests: Mapping[str, str], seconds: float) -> None:
    """`digests` has the SHA-256 that each file must arrive with, by its path."""
    if digests:
        send, receive = Script("carry/send"), Script("carry/receive")
        listed = "\n".join(f"{digest} {path}" for path, digest in digests.items())
        copy(donor, send, new_host, receive, seconds, paths="\n".join(digests), digests=listed)


def read_renamed(donor: Host, file: Copy) -> tuple[bytes, int]:
    """With its mode."""
    output = donor.run(Script("files/read-with-mode"), path=file.path)
    mode, _, data = output.partition(b"\n")
    text = renamed(portable_text(data.decode(errors="surrogateescape")), file.renames or {})
    if hashlib.sha256(data := text.encode(errors="surrogateescape")).hexdigest() != file.becomes:
        raise Failure(f"{file.path} on {donor.name} has changed since the plan was made.")
    return data, int(mode, 8)


def carry_renamed(donor: Host, new_host: Host, file: Copy) -> None:
    data, mode = read_renamed(donor, file)
    new_host.run(Script("carry/note"), paths=file.path)
    files.write(new_host, file.path, data, mode)


def reload_units(host: Host) -> None:
    host.run(Script("host/reload-units"), 120)


def make_folders(host: Host, donor: Host, config: KubeadmConfig, others: Sequence[str]) -> None:
    """A volume of type Directory must exist, even one that only holds logs."""
    found = ""
    if listed := "\n".join(volume.host_path for volume in config.extra_volumes):
        found = donor.run(Script("files/existing-folders"), paths=listed).decode()
    if found or others:
        paths = "\n".join((found, *others))
        host.run(Script("files/make-folders"), paths=paths)


def install_addons(host: Host, addons: Sequence[Addon]) -> None:
    """Last of all, since a pod like kube-vip needs the node's own API server."""
    for addon in addons:
        _install_addon(host, addon.file, addon.text, 0o600)
    kept = host.run(Script("carry/read-addons")).decode(errors="surrogateescape")
    for mode, data, file in (entry.split(" ", 2) for entry in kept.split("\0")[:-1]):
        text = base64.b64decode(data).decode(errors="surrogateescape")
        _install_addon(host, file, text, int(mode, 8))
    host.run(Script("carry/finish"))


def _install_addon(host: Host, file: str, text: str, mode: int) -> None:
    # Only the first node ever has super-admin.conf.
    text = with_strings(text, lambda string: string.replace(SUPER_ADMIN_CONF, ADMIN_CONF))
    files.write(host, f"{MANIFESTS_DIR}/{file}", text.encode(errors="surrogateescape"), mode)
