"""Erasing a host whose member is gone."""

import shlex

from kubectl_etcd.core.model.nodes import MANIFESTS_DIR, PARKED_DIR, STATE_DIR
from kubectl_etcd.core.settings.model import KUBEADM_FLAGS, KUBELET_CONFIG
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script

# As in reset/erase.sh, which gives the reasons.
_RESET = "kubeadm reset --force --skip-phases=remove-etcd-member --kubeconfig=/nonexistent"


def start(
    host: Host,
    pki_dir: str,
    data_dir: str,
    cri_socket: str,
    *,
    keep_addons: bool,
    aside: str,
    report_to: tuple[str, str] | None,
) -> None:
    """With no `data_dir`, a member under systemd runs on, and its data stays as it is.

    `aside` names a folder that keeps etcd's data. `report_to` is a Node and an API server.
    """
    node, server = report_to or ("", "")
    jobs.start(
        host,
        Script("reset/erase"),
        pki=pki_dir,
        data_dir=data_dir,
        cri_socket=cri_socket,
        keep_addons="yes" if keep_addons else "",
        aside=aside,
        node=node,
        server=server,
    )


def take_back_files(host: Host) -> None:
    """Removes what a join copied here, and returns the static pods that it set aside."""
    host.run(Script("carry/take-back"))


def by_hand(pki_dir: str, data_dir: str) -> str:
    settings = f"{MANIFESTS_DIR} {PARKED_DIR} {KUBELET_CONFIG} {KUBEADM_FLAGS}"
    return (
        f"tar -cf /root/node-settings.tar --ignore-failed-read {settings}\n"
        f"{_RESET} --cert-dir={shlex.quote(pki_dir)}\n"
        f"rm -rf {shlex.quote(f'{data_dir}/member')} {STATE_DIR}"
    )
