"""Calls to the Kubernetes API."""

import contextlib
import functools
from dataclasses import replace
from types import SimpleNamespace

from kubectl_etcd.core.external.servers import OVERRIDES, SERVERS, events_urls, main_urls
from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    CALLERS_KUBECONFIG,
    CLUSTER_INFO,
    CONTROL_PLANE_LABEL,
    ENDPOINT,
    ETCD,
    KUBE_PROXY,
    ApiReference,
    ExternalEtcd,
    KubeadmConfig,
    Node,
    StaticPod,
)
from kubectl_etcd.kube import drain, events, leases, nodes, permissions, references, tokens
from kubectl_etcd.kube.api import ApiDown
from kubectl_etcd.observe import endpoint, kubernetes
from tests.simulation.cluster import BALANCER, CONFIG_UID, EVENTS, MAIN
from tests.simulation.stand_ins import gives, now, stands_in_for

PINS = frozenset({"sha256:kubernetes"})


def request(*originals, changes=False, may_be_stale=False):
    """The function gets the cluster in the place of the API."""

    def register(work):
        @stands_in_for(*originals)
        @functools.wraps(work)
        def call(api, *given, **named):
            def effect():
                if not now.cluster.serving:
                    raise ApiDown("no API server is ready")
                return work(now.cluster, *given, **named)

            name, timeout = f"api.{work.__name__}", lambda: ApiDown("the API does not answer")
            key = (name, repr(given)) if may_be_stale else None
            return now.outside.call(name, effect, timeout, changes=changes, may_be_stale=key)

        return call

    return register


class Api:
    server, ca, required = f"https://{BALANCER}", b"ca", None
    kubeconfig = SimpleNamespace(cluster="simulated", context="admin", paths="")

    def is_ready(self, seconds, server=None):
        return bool(answerers(self, server or self.server, (), 1))

    def get(self, path):
        return {"status": {"nodeInfo": {"bootID": "boot"}}}


def as_flags(lists):
    flags = {SERVERS: (",".join(lists[MAIN]),)} if lists else {}
    return flags | ({OVERRIDES: ("/events#" + ";".join(lists[EVENTS]),)} if EVENTS in lists else {})


def as_lists(flags):
    return {MAIN: main_urls(flags)} | ({EVENTS: urls} if (urls := events_urls(flags)) else {})


def _node(cluster, name):
    stored, machine = cluster.nodes[name], cluster.machines[name]
    is_serving = cluster.serves(machine)
    pods = {API_SERVER: StaticPod(API_SERVER, as_flags(stored.lists), ready=is_serving)}
    if not cluster.is_external:
        pods[ETCD] = StaticPod(
            ETCD, {"initial-advertise-peer-urls": (machine.url(MAIN, peer=True),)}
        )
    if machine.is_on and machine.api_is_parked:
        del pods[API_SERVER]
    return Node(
        *(name, stored.uid, f"machine-{name}", (machine.address,)),
        ready=cluster.is_ready(machine),
        cordoned=stored.cordoned,
        labels={CONTROL_PLANE_LABEL: ""} if stored.is_labelled else {},
        pods=pods,
        api_is_ready=is_serving,
        is_up=machine.is_on,
    )


@request(may_be_stale=True)
def read(cluster):
    overrides = {flag: urls for flag, urls in as_flags(cluster.lists).items() if flag == OVERRIDES}
    config = KubeadmConfig(
        "v1.34.3",
        cluster.references[ENDPOINT],
        external=ExternalEtcd(tuple(cluster.lists[MAIN]), "", "", "") if cluster.lists else None,
        cert_sans=cluster.cert_sans,
        extra_flags={API_SERVER: overrides},
    )
    places = cluster.references | {CALLERS_KUBECONFIG: BALANCER}
    return kubernetes.Kubernetes(
        config,
        nodes=[_node(cluster, name) for name in cluster.nodes],
        references=tuple(ApiReference(place, at, (host_of(at),)) for place, at in places.items()),
        ca_pins=PINS,
        metadata={"uid": CONFIG_UID},
    )


@stands_in_for(kubernetes.read)
def _read_if_possible(api, inventory, *, is_needed):
    try:
        return read(api)
    except ApiDown as error:
        return kubernetes.Kubernetes(error=str(error))


stands_in_for(kubernetes.ask_api_servers, kubernetes.ask_again)(lambda api, known, *_, **__: known)
stands_in_for(kubernetes.with_namesakes)(lambda api, etcd, known: known)
gives(False, kubernetes.avoid_rivals)
gives(None, events.leave, permissions.require)
gives((), drain.workloads_on, drain.budgets, nodes.everything)
stands_in_for(tokens.random_word)(lambda length: f"op{next(now.cluster.numbers):04}")
stands_in_for(leases.heartbeat)(lambda api, node: str(now.cluster.clock.now))


@request()
def who_answers(cluster, server, name):
    own = cluster.by_address.get(host_of(server))
    behind = [machine for machine in cluster.serving if own in (None, machine)]
    return frozenset(m.address for m in behind if not name or name in m.certificate_names)


@stands_in_for(endpoint.answerers)
def answerers(api, server, hosts, times, name=None):
    with contextlib.suppress(ApiDown):
        return who_answers(api, server, name)
    return frozenset()


@stands_in_for(nodes.probed)
def _probed(api, node, seconds):
    return replace(node, api_is_ready=api.is_ready(seconds, node.api_url))


@request(nodes.named, may_be_stale=True)
def get_nodes(cluster, names):
    return [_node(cluster, name) for name in names if name in cluster.nodes]


@request(nodes.control_plane, may_be_stale=True)
def list_nodes(cluster):
    return [_node(cluster, name) for name in cluster.nodes]


@request(nodes.delete, changes=True)
def delete_node(cluster, node):
    if node.name in cluster.nodes and cluster.nodes[node.name].uid == node.uid:
        del cluster.nodes[node.name]


@request(nodes.mark, changes=True)
def label_node(cluster, name, choose, cri_socket):
    cluster.nodes[name].is_labelled = True
    return True


@request(nodes.set_cordon, changes=True)
def cordon(cluster, node, *, cordoned):
    cluster.nodes[node.name].cordoned = cordoned


@request(drain.drain, changes=True)
def drain_node(cluster, name, seconds, **_):
    cluster.nodes[name].cordoned = True


@request(leases.release, changes=True)
def release_leases(cluster, hostname):
    pass


@request(tokens.issue, changes=True)
def issue_token(cluster, token_id, seconds):
    cluster.tokens.add(token_id)
    return token_id


@request(tokens.revoke, changes=True)
def revoke_token(cluster, token_id):
    cluster.tokens.discard(token_id)


@request(references.repoint_cluster_info, changes=True)
def repoint_cluster_info(cluster, server):
    cluster.references[CLUSTER_INFO] = server


@request(references.repoint_kube_proxy, changes=True)
def repoint_kube_proxy(cluster, server):
    cluster.references[KUBE_PROXY] = server


@request(references.edit, changes=True)
def edit_kubeadm_config(cluster, path, key, change):
    extra = {flag: urls[0] for flag, urls in as_flags(cluster.lists).items() if flag == OVERRIDES}
    external = {"endpoints": cluster.lists.get(MAIN, [])}
    server = {"certSANs": cluster.cert_sans, "extraArgs": extra}
    config = {ENDPOINT: cluster.references[ENDPOINT], "apiServer": server}
    change(config := config | {"etcd": {"external": external}})
    cluster.references[ENDPOINT], cluster.cert_sans = config[ENDPOINT], tuple(server["certSANs"])
    if cluster.is_external:
        flags = extra | {SERVERS: ",".join(external["endpoints"])}
        cluster.lists = as_lists({flag: (value,) for flag, value in flags.items()})
