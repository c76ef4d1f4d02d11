"""The kubeconfigs on a host: which server they name, and who answers there."""

import json
from collections.abc import Sequence

from kubectl_etcd.core.addresses import host_of
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.nodes import KUBELET_CONF
from kubectl_etcd.hosts import jobs, safety_net
from kubectl_etcd.hosts.files import PUT
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.paths import PROCESSES

SET_SERVER = f"""{PUT}
set_server() {{
  edited=$(sed "s,^\\( *server:\\).*,\\1 $2," "$1") && put_text "$1" "$(stat -Lc %a "$1")" "$edited
"
}}
"""
# As a job, since the restart cuts a pod's connection, and the edit must not go without it.
# Each program reads its file only as it starts; the kubelet starts the controllers again.
_REPOINT = f"""{PROCESSES}{SET_SERVER}
for file in $files; do set_server "$file" "$server"; done
for name in controller-manager scheduler; do
  case $files in *"/$name.conf"*) kill $(pids_of kube-$name) 2>/dev/null || true ;; esac
done
case $files in *{KUBELET_CONF}*) sleep 0.5; systemctl restart kubelet ;; esac
"""
_KEEP = f"""{safety_net.DISARM}
grep -qF "server: $server" {KUBELET_CONF} || fail "its kubelet has the old address back"
"""
_ASK = f"""
command -v kubectl >/dev/null || exit 0
for _ in $(seq "$times"); do
  kubectl --kubeconfig={ADMIN_CONF} --server="$server" --tls-server-name="$name" \\
    --cache-dir=/dev/null --request-timeout=2s get --raw /api 2>/dev/null | tr -d '\\n'; echo
done
"""


def start_repointing(host: Host, files: Sequence[str], server: str) -> None:
    jobs.start(host, _REPOINT, files=" ".join(files), server=server)


def arm_return(host: Host, server: str, seconds: int) -> None:
    """The kubelet goes back to this server, unless `keep` comes in time."""
    safety_net.arm(host, seconds, _REPOINT, files=KUBELET_CONF, server=server)


def keep(host: Host, server: str) -> None:
    host.run(_KEEP, server=server)


def answers_at(host: Host, server: str, name: str, times: int) -> list[bytes]:
    """What /api says to this host, at a server whose certificate has this name."""
    output = host.run(_ASK, 10 + 3 * times, server=server, name=name, times=str(times))
    return output.splitlines()


def answerer(body: bytes) -> str | None:
    """In /api, every API server gives its own advertised address."""
    try:
        return host_of(json.loads(body)["serverAddressByClientCIDRs"][0]["serverAddress"])
    except (ValueError, LookupError, TypeError):
        return None
