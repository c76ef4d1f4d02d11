"""Settings that no new node is given."""

from kubectl_etcd.core.model.nodes import ETCD, KubeadmConfig
from kubectl_etcd.core.settings.model import KUBELET, Omission, Path
from kubectl_etcd.core.settings.renaming import mentioned
from kubectl_etcd.core.settings.sources import Candidate, release_in
from kubectl_etcd.core.settings.words import describe
from kubectl_etcd.core.words import release_of

# Each with why not, and whether the operator has to agree to doing without it.
_OF_ETCD = {
    "name": ("kubeadm names a member after its Node", False),
    "force-new-cluster": ("the new member would start a cluster of its own", False),
    "initial-advertise-peer-urls": ("kubeadm adds a member at its own address and port 2380", True),
    "advertise-client-urls": ("kubeadm's certificate names only the node's own address", True),
    "wal-dir": ("a log outside the data folder would outlast a reset", True),
}


def omission_of(
    path: Path, candidate: Candidate, config: KubeadmConfig, new_name: str
) -> Omission | None:
    (part, kind, key), source, value = (*path, "")[:3], candidate.source, candidate.value
    setting, undo = describe(path, value), f"Take it out on {source.name}"
    flag = key.removeprefix("ETCD_").lower().replace("_", "-") if kind == "env" else key
    if part == ETCD and kind in ("flags", "env") and flag in _OF_ETCD:
        reason, is_drift = _OF_ETCD[flag]
        return Omission(setting, reason, undo * is_drift)
    if (
        part != KUBELET
        and kind == "flags"
        and key in config.extra_flags.get(part, {})
        and not value
    ):
        values = " ".join(f"--{key}={each}" for each in config.extra_flags[part][key])
        reason = f"kubeadm-config has it, so a new node would get {values}"
        return Omission(setting, reason, "Take it out of kubeadm-config, or give it to every node")
    if path[1:] == ("container", "image") and part != ETCD:
        runs = release_in(value)
        if runs and runs != release_of(config.kubernetes_version):
            return Omission(setting, f"kubeadm-config is at {config.kubernetes_version}")
    if address := None if candidate.is_shared else mentioned(value, source.unmatched):
        reason = f"it names {address}, and {new_name} has no one address on that network"
        own = f", or set its own in {new_name}'s /etc/default/kubelet" * (part == KUBELET)
        return Omission(setting, reason, f"Give {new_name} such an address{own}")
    return None
