"""Flags that a node runs with, against those that kubeadm would give a new node."""

import re
from dataclasses import dataclass

from kubectl_etcd.core.model.addresses import host_of, is_ip
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.nodes import API_SERVER, ETCD, KubeadmConfig, Node

# Nodes that disagree on these cannot read what the others write.
STORAGE_FLAGS = ("encryption-provider-config", "etcd-prefix")

# kubeadm works these out for each node or version, so any value may be its own.
_DERIVED = {
    API_SERVER: """advertise-address client-ca-file etcd-cafile etcd-certfile etcd-keyfile
        etcd-servers kubelet-client-certificate kubelet-client-key proxy-client-cert-file
        proxy-client-key-file requestheader-client-ca-file requestheader-extra-headers-prefix
        requestheader-group-headers requestheader-username-headers secure-port
        service-account-key-file service-account-signing-key-file tls-cert-file
        tls-private-key-file""",
    "kube-controller-manager": """allocate-node-cidrs authentication-kubeconfig
        authorization-kubeconfig client-ca-file cluster-cidr cluster-name
        cluster-signing-cert-file cluster-signing-key-file kubeconfig
        requestheader-client-ca-file root-ca-file service-account-private-key-file
        service-cluster-ip-range""",
    "kube-scheduler": "authentication-kubeconfig authorization-kubeconfig kubeconfig",
    ETCD: """advertise-client-urls cert-file data-dir experimental-initial-corrupt-check
        experimental-watch-progress-notify-interval feature-gates initial-advertise-peer-urls
        initial-cluster initial-cluster-state key-file listen-client-urls listen-metrics-urls
        listen-peer-urls name peer-cert-file peer-key-file peer-trusted-ca-file trusted-ca-file
        watch-progress-notify-interval""",
}
_FIXED = {
    API_SERVER: {
        "allow-privileged": "true",
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "enable-bootstrap-token-auth": "true",
        "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
        "requestheader-allowed-names": "front-proxy-client",
    },
    "kube-controller-manager": {
        "bind-address": "127.0.0.1",
        "controllers": "*,bootstrapsigner,tokencleaner",
        "leader-elect": "true",
        "use-service-account-credentials": "true",
    },
    "kube-scheduler": {"bind-address": "127.0.0.1", "leader-elect": "true"},
    ETCD: {"client-cert-auth": "true", "peer-client-cert-auth": "true", "snapshot-count": "10000"},
}


@dataclass(frozen=True)
class Drift:
    component: str
    flag: str
    running: tuple[str, ...]
    configured: tuple[str, ...]

    def __str__(self) -> str:
        def spell(values: tuple[str, ...]) -> str:
            return " ".join(f"--{self.flag}={value}" for value in values) or f"no --{self.flag}"

        new = spell(self.configured)
        return f"{self.component} runs with {spell(self.running)}; kubeadm-config gives it {new}"


@dataclass(frozen=True)
class NodeSpecific:
    component: str
    flag: str
    value: str
    owner: str

    @property
    def is_identity(self) -> bool:
        """A new node could not start with it, or would pass for the old one."""
        return bool(re.search("advertise|listen|bind-address|^name$|^initial-cluster$", self.flag))

    def __str__(self) -> str:
        return f"{self.component} --{self.flag}={self.value} names {self.owner}"


def node_specific(cluster: Cluster) -> list[NodeSpecific]:
    owners = {
        word: cp_node.name
        for cp_node in cluster.cp_nodes
        for word in (
            cp_node.name,
            cp_node.address,
            *filter(is_ip, cp_node.node.addresses if cp_node.node else ()),
        )
    }
    found = []
    for component, flags in cluster.config.extra_flags.items() if cluster.config else ():
        for flag, value in ((name, each) for name, values in flags.items() for each in values):
            if cluster.is_external and flag.startswith("etcd-servers"):
                continue
            named = (owners.get(host_of(part)) for part in re.split("[,=]", value))
            if owner := next(filter(None, named), None):
                found.append(NodeSpecific(component, flag, value, owner))
    return found


def node_drifts(cluster: Cluster) -> dict[Drift, list[str]]:
    """With the healthy nodes that show each. What is node-specific is reported as that alone."""
    specific = {(flag.component, flag.flag) for flag in node_specific(cluster)}
    found: dict[Drift, list[str]] = {}
    for cp_node in cluster.cp_nodes:
        if cluster.config and cp_node.node and (cp_node.is_healthy_voter or cp_node.serves_api):
            for drift in drifts(cp_node.node, cluster.config):
                if (drift.component, drift.flag) not in specific:
                    found.setdefault(drift, []).append(cp_node.name)
    return found


def drifts(node: Node, config: KubeadmConfig) -> list[Drift]:
    found = []
    for component, pod in node.pods.items():
        defaults = _defaults(component, config)
        extra = config.extra_flags.get(component, {})
        for flag in sorted({*pod.flags, *extra}):
            is_kept_in_step = config.external and flag.startswith("etcd-servers") and flag in extra
            if is_kept_in_step or (flag in _DERIVED[component].split() and flag not in extra):
                continue
            running = pod.flags.get(flag, ())
            configured = extra.get(flag) or ((defaults[flag],) if flag in defaults else ())
            if sorted(running) != sorted(configured):
                found.append(Drift(component, flag, running, configured))
    return found


def _defaults(component: str, config: KubeadmConfig) -> dict[str, str]:
    if component != API_SERVER:
        return _FIXED[component]
    return _FIXED[component] | {
        "service-account-issuer": f"https://kubernetes.default.svc.{config.dns_domain}",
        "service-cluster-ip-range": config.service_subnet,
    }
