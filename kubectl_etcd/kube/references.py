"""The places that name the API server, and the CA that new nodes are told to trust."""

import base64
import contextlib
import socket
from collections.abc import Callable
from typing import Any

import yaml

from kubectl_etcd.core.model.addresses import canonical, host_of, is_ip
from kubectl_etcd.core.model.nodes import ApiReference
from kubectl_etcd.kube.api import SYSTEM, Api, ApiRefusal, Json, ignoring
from kubectl_etcd.support.threads import spawn

CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
KUBE_PROXY = f"{SYSTEM}/configmaps/kube-proxy"
KUBEADM_CONFIG = f"{SYSTEM}/configmaps/kubeadm-config"
DNS_SECONDS = 2


def cluster_info(api: Api) -> tuple[str, bytes]:
    cluster = _cluster_in(api, CLUSTER_INFO, "kubeconfig")
    ca = base64.b64decode(cluster.get("certificate-authority-data", ""))
    return cluster.get("server", ""), ca


def kube_proxy_server(api: Api) -> str:
    return str(_cluster_in(api, KUBE_PROXY, "kubeconfig.conf").get("server", ""))


def service_addresses(api: Api) -> tuple[str, ...]:
    """Where pods are sent when they call the API."""
    path = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
    endpoints = (api.find(path) or {}).get("endpoints") or ()
    return tuple(canonical(address) for entry in endpoints for address in entry["addresses"])


def repoint_cluster_info(api: Api, server: str) -> None:
    _repoint(api, CLUSTER_INFO, "kubeconfig", server)


def repoint_kube_proxy(api: Api, server: str) -> None:
    _repoint(api, KUBE_PROXY, "kubeconfig.conf", server)
    path = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
    if api.find(path):
        template = {"metadata": {"annotations": {"kubectl-etcd/endpoint": server}}}
        api.patch(path, {"spec": {"template": template}})


def _repoint(api: Api, path: str, key: str, server: str) -> None:
    def change(kubeconfig: Json) -> None:
        kubeconfig["clusters"][0]["cluster"]["server"] = server

    edit(api, path, key, change)


def edit(api: Api, path: str, key: str, change: Callable[[Json], None]) -> None:
    """Changes the YAML under one key of a ConfigMap, and never over someone else's edit."""
    for tries_left in (2, 1, 0):
        found = api.get(path)
        document = yaml.safe_load(found["data"][key])
        change(document)
        unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
        try:
            api.patch(path, {"metadata": unchanged, "data": {key: yaml.safe_dump(document)}})
            return
        except ApiRefusal as refusal:
            if refusal.status != 409 or not tries_left:
                raise


def _cluster_in(api: Api, path: str, key: str) -> dict[str, Any]:
    with ignoring(404), contextlib.suppress(yaml.YAMLError, LookupError, TypeError, ValueError):
        return dict(yaml.safe_load(api.get(path)["data"][key])["clusters"][0]["cluster"])
    return {}


def reference(source: str, server: str) -> ApiReference:
    host = host_of(server)
    if is_ip(host):
        return ApiReference(source, server, (host,))
    try:
        entries = spawn(lambda: socket.getaddrinfo(host, None)).result(DNS_SECONDS)
    except (OSError, UnicodeError):
        entries = []
    resolved = sorted({canonical(str(entry[4][0])) for entry in entries})
    return ApiReference(source, server, (host, *resolved))
