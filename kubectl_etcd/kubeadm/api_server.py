"""Restarting an API server with other flags."""

from collections.abc import Mapping

from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.installation import with_flag
from kubectl_etcd.core.nodes import API_SERVER, MANIFESTS_DIR
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.paths import PROCESSES

MANIFEST = f"{MANIFESTS_DIR}/{API_SERVER}.yaml"
# The new server waits for the old, which waits for watches unless it gets a second signal.
_REPLACE = f"""{PROCESSES}
old=$(pids_of {API_SERVER}); cd {MANIFESTS_DIR}; umask 077; cat >.kubectl-etcd
[ "$(wc -c <.kubectl-etcd)" = "$length" ] || fail "the new manifest did not arrive whole"
if cmp -s .kubectl-etcd {MANIFEST}; then rm .kubectl-etcd; exit; fi
sync .kubectl-etcd; mv .kubectl-etcd {MANIFEST}
has_closed() {{ ! ss -Hltnp "sport = :$port" | grep -qF "pid=$old,"; }}
has_ended() {{ ! kill -0 $old 2>/dev/null; }}
[ -z "$old" ] || ! within 30 has_closed || within 1 has_ended || kill -TERM $old || true
"""
# One that has been without etcd does not end by itself, and its kubelet may be backing off.
_REVIVE = f"""{PROCESSES}
systemctl stop kubelet; kill -KILL $(pids_of {API_SERVER}) 2>/dev/null || true
systemctl start kubelet
"""
# Only for a server that does not come up: by then, the old list may be of no use any more.
_RETURN = f"""
command -v kubectl >/dev/null && printf %s "$changed" | cmp -s - {MANIFEST} || exit 0
for _ in 1 2 3; do
  ! kubectl --kubeconfig={ADMIN_CONF} --server="$url" --tls-server-name=kubernetes \\
    --cache-dir=/dev/null --request-timeout=5s get --raw /readyz || exit 0
  sleep 5
done
cd {MANIFESTS_DIR}; umask 077; printf %s "$manifest" >.kubectl-etcd; mv .kubectl-etcd {MANIFEST}
"""


def manifest_of(host: Host) -> str:
    return host.run(f"cat {MANIFEST}").decode()


def with_flags(manifest: str, values: Mapping[str, str]) -> str:
    for flag, value in values.items():
        manifest = with_flag(manifest, flag, value)
    return manifest


def arm_return(host: Host, manifest: str, changed: str, url: str, seconds: int) -> None:
    safety_net.arm(host, seconds, _RETURN, manifest=manifest, changed=changed, url=url)


def install(host: Host, manifest: str, port: int) -> None:
    data = manifest.encode()
    host.run(_REPLACE, 90, data, port=str(port), length=str(len(data)))


def revive(host: Host, manifest: str) -> None:
    write = f"cd {MANIFESTS_DIR}; umask 077; cat >.kubectl-etcd; mv .kubectl-etcd {MANIFEST}"
    host.run(f"{write}{_REVIVE}", 90, manifest.encode())
