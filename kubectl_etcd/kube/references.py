"""The places that name the API server, and the CA that new nodes are told to trust."""

import base64
import socket
from typing import Any

import yaml

from kubectl_etcd.core.addresses import canonical, host_of, is_ip
from kubectl_etcd.core.nodes import ApiReference
from kubectl_etcd.kube.api import SYSTEM, Api, ApiRefusal
from kubectl_etcd.support.threads import spawn

CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
DNS_SECONDS = 2


def cluster_info(api: Api) -> tuple[str, bytes]:
    cluster = _cluster_in(api, CLUSTER_INFO, "kubeconfig")
    return cluster.get("server", ""), base64.b64decode(
        cluster.get("certificate-authority-data", "")
    )


def kube_proxy_server(api: Api) -> str:
    return str(
        _cluster_in(api, f"{SYSTEM}/configmaps/kube-proxy", "kubeconfig.conf").get("server", "")
    )


def _cluster_in(api: Api, path: str, key: str) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(api.get(path)["data"][key])["clusters"][0]["cluster"])
    except ApiRefusal as refusal:
        if refusal.status != 404:
            raise
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        pass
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
