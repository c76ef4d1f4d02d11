"""The kubeconfigs on a host: which server they name, and who answers there."""

import json
from collections.abc import Sequence

from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.nodes import KUBELET_CONF
from kubectl_etcd.hosts import jobs, safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script


def start_repointing(host: Host, files: Sequence[str], server: str) -> None:
    jobs.start(host, Script("kubeconfigs/set-server"), files=" ".join(files), server=server)


def arm_return(host: Host, server: str, seconds: int) -> None:
    """The kubelet goes back to this server, unless `keep` comes in time."""
    safety_net.arm(
        host, seconds, Script("kubeconfigs/set-server"), files=KUBELET_CONF, server=server
    )


def keep(host: Host, server: str) -> None:
    host.run(Script("kubeconfigs/keep-server"), server=server)


def answers_at(host: Host, server: str, name: str, times: int) -> list[bytes]:
    """What /api says to this host, at a server whose certificate has this name."""
    script = Script("kubeconfigs/ask-server")
    output = host.run(script, 10 + 3 * times, server=server, name=name, times=str(times))
    return output.splitlines()


def answerer(body: bytes) -> str | None:
    """In /api, every API server gives its own advertised address."""
    try:
        return host_of(json.loads(body)["serverAddressByClientCIDRs"][0]["serverAddress"])
    except (ValueError, LookupError, TypeError):
        return None
