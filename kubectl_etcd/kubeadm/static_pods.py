"""Stopping and restarting a node's controllers and API server. Its etcd is never touched."""

from collections.abc import Iterable, Sequence

from kubectl_etcd.core.hosts import Addon, HostFacts
from kubectl_etcd.core.nodes import API_SERVER, CONTROLLERS, KUBELET_CONF, MANIFESTS_DIR, PARKED_DIR
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.hosts.files import PUT
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm import kubeconfigs
from kubectl_etcd.kubeadm.paths import PROCESSES

# The server that a kubelet named before it was lent another. The dot keeps it from the manifests.
KUBELETS_SERVER = f"{PARKED_DIR}/.kubelet-server"

# A kubelet that has not reached the API since it started ignores a missing manifest, and it
# would also restart whatever is killed. So the last resort stops the kubelet first.
_FUNCTIONS = f"""{PROCESSES}
park() {{
  mkdir -p {PARKED_DIR}
  printf '%s\\n' "$manifests" | while IFS= read -r file; do
    [ ! -e "$file" ] || mv "$file" {PARKED_DIR}/
  done
}}
force() {{
  systemctl stop kubelet
  kill -KILL $(pids_of "$1") 2>/dev/null || true
  within 10 is_gone "$1" || fail "$1 does not stop"
}}
"""
_STOP_CONTROLLERS = f"""{_FUNCTIONS}
park
for name in {" ".join(CONTROLLERS)}; do within 35 is_gone $name || force $name; done
"""
# Once its port is closed, the server only waits for watches, which a second signal ends.
_STOP_API_SERVER = f"""{_FUNCTIONS}
is_closed() {{ ! cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep -q ":$port 0*:0000 0A "; }}
park
if within 75 is_closed; then
  within 1 is_gone {API_SERVER} || kill -TERM $(pids_of {API_SERVER}) 2>/dev/null || true
fi
within 10 is_gone {API_SERVER} || force {API_SERVER}
"""
_STOP_KUBE_VIP = f"""{_FUNCTIONS}
has_let_go() {{ ! addresses | grep -qxF "$address"; }}
park
for address in $floating; do within 45 has_let_go || fail "kube-vip keeps $address"; done
"""
_NOTE_KUBELETS_SERVER = f"""{PUT}
[ -e {KUBELETS_SERVER} ] || put_text {KUBELETS_SERVER} 600 "$server"
"""
RESTART = f"""{kubeconfigs.SET_SERVER}
for file in {PARKED_DIR}/*; do [ ! -e "$file" ] || mv "$file" {MANIFESTS_DIR}/; done
if [ -f {KUBELETS_SERVER} ]; then
  set_server {KUBELET_CONF} "$(cat {KUBELETS_SERVER})"
  systemd-run --quiet --collect /bin/sh -c 'sleep 1; systemctl restart kubelet'
fi
[ ! -d {PARKED_DIR} ] || systemctl start kubelet
rm -rf {PARKED_DIR}
"""
# The last line finds copies, such as kube-apiserver.yaml.bak, which the kubelet would run instead.
STOP_BY_HAND = (
    f"mkdir -p {PARKED_DIR}\n"
    f"mv {MANIFESTS_DIR}/kube-{{controller-manager,scheduler,apiserver}}.yaml {PARKED_DIR}/\n"
    f"grep -lsE '^  name: kube-(controller-manager|scheduler|apiserver)$' {MANIFESTS_DIR}/* | "
    f"xargs -rd '\\n' mv -t {PARKED_DIR}"
)


def _manifests(facts: HostFacts, components: Iterable[str]) -> str:
    """A pod runs for as long as any file in the folder defines it."""
    copies = facts.manifest_copies
    own = ((f"{MANIFESTS_DIR}/{name}.yaml", *copies.get(name, ())) for name in components)
    return "\n".join(path for paths in own for path in paths)


def stop_controllers(host: Host, facts: HostFacts) -> None:
    host.run(_STOP_CONTROLLERS, 120, manifests=_manifests(facts, CONTROLLERS))


def stop_api_server(host: Host, facts: HostFacts, port: int) -> None:
    host.run(_STOP_API_SERVER, 120, port=f"{port:04X}", manifests=_manifests(facts, [API_SERVER]))


def stop_kube_vip(host: Host, addons: Sequence[Addon]) -> None:
    """It gives up its lease as it stops, and another node takes the address."""
    manifests = "\n".join(f"{MANIFESTS_DIR}/{addon.file}" for addon in addons)
    floating = {addon.floating_address or "" for addon in addons}
    host.run(
        _STOP_KUBE_VIP, 45 + 45 * len(floating), manifests=manifests, floating=" ".join(floating)
    )


def lend_kubelet_a_server(host: Host, own: str, other: str) -> None:
    """Starts a job. A kubelet whose only API server has stopped runs no pod and allows no exec."""
    host.run(_NOTE_KUBELETS_SERVER, server=own)
    kubeconfigs.start_repointing(host, [KUBELET_CONF], other)


def arm_restart(host: Host, seconds: int) -> None:
    safety_net.arm(host, seconds, RESTART)


def restart(host: Host) -> None:
    host.run(f"{RESTART}{safety_net.DISARM}")
