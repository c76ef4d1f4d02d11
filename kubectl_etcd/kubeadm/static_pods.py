"""Stopping and restarting a node's controllers and API server. Its etcd is never touched."""

from kubectl_etcd.core.nodes import API_SERVER, CONTROLLERS, MANIFESTS_DIR, PARKED_DIR
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.paths import PROCESSES

# A kubelet that has not reached the API since it started ignores a missing manifest, and it
# would also restart whatever is killed. So the last resort stops the kubelet first.
_FUNCTIONS = f"""{PROCESSES}
park() {{
  mkdir -p {PARKED_DIR}
  [ ! -e "{MANIFESTS_DIR}/$1.yaml" ] || mv "{MANIFESTS_DIR}/$1.yaml" {PARKED_DIR}/
}}
force() {{
  systemctl stop kubelet
  kill -KILL $(pids_of "$1") 2>/dev/null || true
  within 10 is_gone "$1" || fail "$1 does not stop"
}}
"""
_STOP_CONTROLLERS = f"""{_FUNCTIONS}
for name in {" ".join(CONTROLLERS)}; do park $name; done
for name in {" ".join(CONTROLLERS)}; do within 35 is_gone $name || force $name; done
"""
# Once its port is closed, the server only waits for watches, which a second signal ends.
_STOP_API_SERVER = f"""{_FUNCTIONS}
is_closed() {{ ! cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep -q ":$port 0*:0000 0A "; }}
park {API_SERVER}
if within 75 is_closed; then
  within 1 is_gone {API_SERVER} || kill -TERM $(pids_of {API_SERVER}) 2>/dev/null || true
fi
within 10 is_gone {API_SERVER} || force {API_SERVER}
"""
_RESTART = f"""
for file in {PARKED_DIR}/*.yaml; do [ ! -e "$file" ] || mv "$file" {MANIFESTS_DIR}/; done
[ ! -d {PARKED_DIR} ] || {{ systemctl start kubelet; rmdir {PARKED_DIR}; }}
"""
STOP_BY_HAND = (
    f"mkdir -p {PARKED_DIR}\n"
    f"mv {MANIFESTS_DIR}/kube-{{controller-manager,scheduler,apiserver}}.yaml {PARKED_DIR}/"
)


def stop_controllers(host: Host) -> None:
    host.run(_STOP_CONTROLLERS, 120)


def stop_api_server(host: Host, port: int) -> None:
    host.run(_STOP_API_SERVER, 120, port=f"{port:04X}")


def restart(host: Host) -> None:
    host.run(_RESTART)
