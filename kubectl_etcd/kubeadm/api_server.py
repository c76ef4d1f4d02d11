"""Restarting an API server with other flags."""

from collections.abc import Callable, Mapping, Sequence

from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.installation import with_flag
from kubectl_etcd.core.nodes import API_SERVER, MANIFESTS_DIR, Flags
from kubectl_etcd.hosts import files, safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.installations import pod_in
from kubectl_etcd.kubeadm.paths import PROCESSES

MANIFEST = f"{MANIFESTS_DIR}/{API_SERVER}.yaml"
# The new server waits for the old, which waits for watches unless it gets a second signal.
_REPLACE = f"""{PROCESSES}{files.PUT}
if [ "$(fingerprint <{MANIFEST})" = "${{whole#* }}" ]; then cat >/dev/null; exit; fi
old=$(pids_of {API_SERVER}); put {MANIFEST} 600 "$whole"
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
_RETURN = f"""{files.PUT}
command -v kubectl >/dev/null && printf %s "$changed" | cmp -s - {MANIFEST} || exit 0
for _ in 1 2 3; do
  ! kubectl --kubeconfig={ADMIN_CONF} --server="$url" --tls-server-name=kubernetes \\
    --cache-dir=/dev/null --request-timeout=5s get --raw /readyz || exit 0
  sleep 5
done
put_text {MANIFEST} 600 "$manifest"
"""


def manifest_of(host: Host, path: str = MANIFEST) -> str:
    return host.run('cat "$path"', path=path).decode()


def with_flags(manifest: str, values: Mapping[str, str]) -> str:
    for flag, value in values.items():
        manifest = with_flag(manifest, flag, value)
    return manifest


def arm_return(host: Host, manifest: str, changed: str, url: str, seconds: int) -> None:
    safety_net.arm(host, seconds, _RETURN, manifest=manifest, changed=changed, url=url)


def install(host: Host, manifest: str, port: int) -> None:
    data = manifest.encode()
    host.run(_REPLACE, 90, data, port=str(port), whole=files.fingerprint(data))


def revive(host: Host, copies: Sequence[str], change: Callable[[Flags], Mapping[str, str]]) -> None:
    """The copies of its manifest are changed too, since the kubelet may run one of them."""
    for path in (MANIFEST, *copies):
        manifest = manifest_of(host, path)
        if (pod := pod_in(manifest.encode())) and (values := change(pod.flags)):
            files.write(host, path, with_flags(manifest, values).encode())
    host.run(_REVIVE, 90)
