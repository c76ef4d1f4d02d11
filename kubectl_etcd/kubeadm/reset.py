"""Erasing a host whose member is gone."""

import shlex

from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.nodes import (
    KUBERNETES_DIR,
    MANIFESTS_DIR,
    PARKED_DIR,
    RESET_ANNOTATION,
    STATE_DIR,
)
from kubectl_etcd.core.settings.model import KUBEADM_FLAGS, KUBELET_CONFIG
from kubectl_etcd.hosts import jobs, safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.examine import OWN_MANIFESTS
from kubectl_etcd.kubeadm.paths import ADDON_DIR, CARRIED_LIST, PROCESSES

# kubeadm is never trusted with the member: it would erase the data even if the removal failed.
# With no kubeconfig it also asks nothing of a cluster that no longer knows this node.
_RESET = "kubeadm reset --force --skip-phases=remove-etcd-member --kubeconfig=/nonexistent"
_REMOVE_CARRIED = f"""
if [ -f {CARRIED_LIST} ]; then
  while IFS= read -r file; do rm -f "$file"; done <{CARRIED_LIST}
  rm {CARRIED_LIST}
fi
"""
# A pod dies with the reset, so the job tells the Node how it ended.
_REPORT = f"""
if [ -n "$node" ]; then
  (umask 077; cp {ADMIN_CONF} job.input) || true
  trap 'code=$?; kubectl --kubeconfig=job.input --server="$server" --cache-dir=/dev/null \\
    --request-timeout=20s annotate --overwrite node "$node" {RESET_ANNOTATION}=$code || true
    [ $code != 0 ] || rm -rf {jobs.JOB_DIR}; exit $code' EXIT
  sleep 1
fi
"""
_ERASE = f"""{PROCESSES}{_REPORT}
{safety_net.DISARM}
if [ -n "$keep_addons" ]; then
  for file in {MANIFESTS_DIR}/* {PARKED_DIR}/*; do
    case ${{file##*/}} in {OWN_MANIFESTS}) continue ;; esac
    [ -f "$file" ] || continue
    ! grep -qE '^ +tier: control-plane' "$file" || continue
    mkdir -p {ADDON_DIR}; mv "$file" {ADDON_DIR}/
  done
fi
{_RESET} --cert-dir="$pki" ${{cri_socket:+--cri-socket="$cri_socket"}}
if [ -n "$data_dir" ]; then
  within 30 is_gone etcd || fail "etcd still runs, so its data is left alone"
  if [ -n "$aside" ] && [ -d "$data_dir/member" ]; then
    umask 077; mkdir -p {STATE_DIR}; mv "$data_dir/member" "{STATE_DIR}/$aside"
  fi
  rm -rf "$data_dir/member"
fi
rm -rf {PARKED_DIR}
{_REMOVE_CARRIED}
rmdir {STATE_DIR} 2>/dev/null || true
for file in {KUBERNETES_DIR}/kubelet.conf {MANIFESTS_DIR}/etcd.yaml "$pki/ca.key"; do
  [ ! -e "$file" ] || fail "kubeadm reset left $file behind"
done
"""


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
        _ERASE,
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
    host.run(f"""{_REMOVE_CARRIED}
for file in {ADDON_DIR}/*; do [ ! -f "$file" ] || mv "$file" {MANIFESTS_DIR}/; done
rm -rf {ADDON_DIR}
""")


def by_hand(pki_dir: str, data_dir: str) -> str:
    settings = f"{MANIFESTS_DIR} {PARKED_DIR} {KUBELET_CONFIG} {KUBEADM_FLAGS}"
    return (
        f"tar -cf /root/node-settings.tar --ignore-failed-read {settings}\n"
        f"{_RESET} --cert-dir={shlex.quote(pki_dir)}\n"
        f"rm -rf {shlex.quote(f'{data_dir}/member')} {STATE_DIR}"
    )
