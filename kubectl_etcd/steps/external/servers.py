"""Giving kubeadm-config, and each API server in turn, a new list of members."""

from collections.abc import Mapping
from functools import partial

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.external.servers import about_to_leave
from kubectl_etcd.core.model.addresses import split
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.nodes import API_SERVER
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.kube import nodes, references
from kubectl_etcd.kube.api import Api, Json
from kubectl_etcd.node import api_server
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.balancer import Balancer
from kubectl_etcd.support.process import TimedOut

RESTART_SECONDS = 180


def repoint(
    intent: Intent, index: int, control: Control, observer: Observer, api: Api, balancer: Balancer
) -> None:
    old = about_to_leave(observer.cluster, intent.replacements[index])
    pending = servers.pending(observer.cluster, intent.departures, old)
    if values := pending.pop(servers.CONFIG, None):
        control.lock.check()
        change = partial(_reconfigure, values)
        references.edit(api, references.KUBEADM_CONFIG, "ClusterConfiguration", change)
        control.note(servers.CONFIG)
    serving = [cp_node for cp_node in observer.cluster.cp_nodes if cp_node.serves_api]
    for cp_node in (cp_node for cp_node in serving if cp_node.name in pending):
        others = [other.node for other in serving if other != cp_node and other.node]
        if others and not any(nodes.probed(api, n, 2).api_is_ready is not False for n in others):
            raise TryAgain("no other API server is ready.")
        _restart(cp_node, pending[cp_node.name], control, observer, api)
        if others:
            balancer.sees(cp_node.address)
        control.note(f"{cp_node.name}'s API server")


def _reconfigure(values: Mapping[str, str], config: Json) -> None:
    if servers.SERVERS in values:
        config["etcd"]["external"]["endpoints"] = values[servers.SERVERS].split(",")
    extra = (config.get("apiServer") or {}).get("extraArgs") or {}
    if isinstance(extra, dict):
        extra |= {flag: value for flag, value in values.items() if flag in extra}
    else:
        for entry in extra:
            entry["value"] = values.get(entry["name"], entry["value"])


def _restart(
    cp_node: ControlPlaneNode,
    values: Mapping[str, str],
    control: Control,
    observer: Observer,
    api: Api,
) -> None:
    facts = observer.seen.proved_host(cp_node)
    if not facts or not cp_node.node:
        raise TryAgain(f"{cp_node.name}'s host cannot be reached.")
    host, port = observer.host(cp_node.address, facts), split(cp_node.node.api_url)[1]
    before = api_server.manifest_of(host)

    def serves() -> bool:
        node = next((n for n in nodes.control_plane(api) if n.name == cp_node.name), None)
        pod = node.pods.get(API_SERVER) if node else None
        if not node or not pod or any(pod.flag(flag) != new for flag, new in values.items()):
            return False
        asked = nodes.probed(api, node, 2).api_is_ready
        return pod.ready if asked is None else asked

    control.lock.check()
    after, url = api_server.with_flags(before, values), cp_node.node.api_url
    control.persist(lambda: api_server.arm_return(host, before, after, url, RESTART_SECONDS + 30))
    try:
        with safety_net.held_off(host):
            control.persist(lambda: api_server.install(host, after, port))
            control.wait(f"{cp_node.name}'s API server", serves, 1, RESTART_SECONDS)
    except TimedOut as error:
        control.persist(lambda: api_server.install(host, before, port))
        raise Failure(f"{error} It has its old list back.") from None
    control.persist(lambda: safety_net.disarm(host))
