"""The kubeconfigs on a host: which server they name, and who answers there."""

import json
from collections.abc import Sequence

from kubectl_etcd.core.addresses import host_of
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.nodes import KUBELET_CONF
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host

# As a job, since the restart cuts a pod's connection, and the edit must not go without it.
_REPOINT = f"""
for file in $files; do sed -i --follow-symlinks "s,^\\( *server:\\).*,\\1 $server," "$file"; done
case $files in *{KUBELET_CONF}*) sleep 0.5; systemctl restart kubelet ;; esac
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
