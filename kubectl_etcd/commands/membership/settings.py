"""Reads the nodes' settings, and decides once what each new node of an operation gets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.model.hosts import HostFailure
from kubectl_etcd.core.model.intent import Intent, Replacement, Role
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.settings.choosing import Succession, control_plane
from kubectl_etcd.core.settings.model import NodeSettings, Tree
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import nodes
from kubectl_etcd.kube.api import SYSTEM, Api, ApiRefusal
from kubectl_etcd.node import dry_run, settings
from kubectl_etcd.node.kubectl import Client
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.support.threads import each, spawn

KUBELET_CONFIG = f"{SYSTEM}/configmaps/kubelet-config"


def kubelet_config(api: Api, hosts: Sequence[Host]) -> Tree | None:
    """Empty if its ConfigMap is missing, and None if that cannot be read."""
    try:
        found = api.find(KUBELET_CONFIG) or {}
    except ApiRefusal:
        answers = (Client(host, ADMIN_CONF).get(KUBELET_CONFIG) for host in hosts)
        if not (answer := next((a for a in answers if a.reason in ("", "NotFound")), None)):
            return None
        found = answer.body
    return settings.tree_in(found.get("data", {}).get("kubelet", "")) or {}


def with_settings(
    intent: Intent, observation: Observation, observer: Observer, connections: Connections
) -> Intent:
    replacements = enumerate(intent.replacements)
    joins = {
        n: replacement
        for n, replacement in replacements
        if replacement.new and Role.CONTROL_PLANE in replacement.new.roles
    }
    proved = (
        (cp_node, observation.proved_host(cp_node))
        for cp_node in control_plane(observation)
        if joins
    )
    hosts = {
        cp_node.address: observer.host(cp_node.address, facts) for cp_node, facts in proved if facts
    }
    if not hosts:
        return intent
    mirror_pods = spawn(lambda: nodes.mirror_pods(connections.api))
    shared = spawn(lambda: kubelet_config(connections.api, list(hosts.values())))
    own = {
        n: spawn(partial(_of_newcomer, observation, observer, replacement))
        for n, replacement in joins.items()
    }
    cp_nodes = control_plane(observation)
    read = zip(cp_nodes, each(partial(_of_cp_node, observation, hosts), cp_nodes), strict=True)
    found = {
        cp_node.address: replace(node, mirror_pods=mirror_pods.result().get(cp_node.name, {}))
        for cp_node, node in read
    }
    successions = {
        n: Succession(observation, intent, replacement, found, own[n].result(), shared.result())
        for n, replacement in joins.items()
    }
    if paths := {path for succession in successions.values() for path in succession.choice.paths}:
        observer.paths |= paths
        observation = observer.observe_hosts(observation.cluster, newcomers=observation.newcomers)
    for n, succession in successions.items():
        intent = intent.with_arrival(n, replace(succession, observation=observation).arrival())
    return intent


def _of_newcomer(
    observation: Observation, observer: Observer, replacement: Replacement
) -> NodeSettings:
    reached, config = observer.newcomer(observation, replacement), observation.cluster.config
    if not (
        reached and config and replacement.new and replacement.new.address in reached[1].addresses
    ):
        return NodeSettings()
    return settings.read(reached[0], config).node


def _of_cp_node(
    observation: Observation, hosts: Mapping[str, Host], cp_node: ControlPlaneNode
) -> NodeSettings:
    config, report = observation.cluster.config, observation.report(cp_node.address)
    assert config is not None
    own = hosts.get(cp_node.address)
    reading = spawn(lambda: settings.read(own, config).node) if own else None
    # Its own kubeadm comes first, which is of the release that built it.
    built, failure = dict[str, Tree](), ""
    for address in sorted(hosts, key=lambda address: address != cp_node.address)[:2]:
        facts = observation.report(address)
        socket = "" if isinstance(facts, HostFailure) else facts.cri_socket
        node = dry_run.Identity(cp_node.name, cp_node.address, observation.cluster.api_port, socket)
        try:
            built, failure = dry_run.manifests(hosts[address], config, node), ""
            break
        except Failure as error:
            failure = failure or f"kubeadm builds no manifests to compare with, {error}"
    if not reading:
        why = report.message if isinstance(report, HostFailure) else "it is another machine now"
        return NodeSettings(built=built, failure=f"its host cannot be read ({why.rstrip('.')})")
    try:
        return replace(reading.result(), built=built, failure=failure)
    except Failure as error:
        return NodeSettings(built=built, failure=f"its host cannot be read ({error})")
