"""Kubernetes' side of the cluster: Nodes, their static pods, and kubeadm's settings."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from kubectl_etcd.core.model.addresses import API_PORT, canonical, host_of, is_ip, split, url

CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"
ZONE_LABEL = "topology.kubernetes.io/zone"
OLD_ZONE_LABEL = "failure-domain.beta.kubernetes.io/zone"
RESET_ANNOTATION = "kubectl-etcd/reset-exit-code"
ETCD, API_SERVER = "etcd", "kube-apiserver"
CONTROLLERS = ("kube-controller-manager", "kube-scheduler")
COMPONENTS = (ETCD, API_SERVER, *CONTROLLERS)
KUBERNETES_DIR = "/etc/kubernetes"
MANIFESTS_DIR = f"{KUBERNETES_DIR}/manifests"
DEFAULT_PKI_DIR = f"{KUBERNETES_DIR}/pki"
DEFAULT_DATA_DIR = "/var/lib/etcd"
KUBELET_CONF = f"{KUBERNETES_DIR}/kubelet.conf"
STATE_DIR = "/var/lib/kubectl-etcd"
# Manifests of a control plane that is stopped. The kubelet would load them from its own folder.
PARKED_DIR = f"{STATE_DIR}/parked"
# Within etcd's data folder, so that data moves in and out of it in one rename.
ASIDE_FOLDER = "kubectl-etcd"
RESTART_BY_HAND = f"mv {PARKED_DIR}/* {MANIFESTS_DIR}/ && rm -r {PARKED_DIR}"

# A flag may be given more than once.
Flags = Mapping[str, tuple[str, ...]]


def parse_flags(words: list[str]) -> Flags:
    flags: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if word.startswith("-"):
            name, equals, value = word.lstrip("-").partition("=")
            flags[name] += (
                value if equals else "true" if following.startswith("-") else following,
            )
    return dict(flags)


@dataclass(frozen=True)
class StaticPod:
    name: str
    flags: Flags = field(default_factory=dict)
    ready: bool = True
    image: str = ""
    # Host paths by the place where they are mounted.
    mounts: Mapping[str, str] = field(default_factory=dict)

    def flag(self, name: str) -> str | None:
        return self.flags[name][-1] if name in self.flags else None

    def urls(self, flag: str) -> tuple[str, ...]:
        return tuple(filter(None, (self.flag(flag) or "").split(",")))

    @property
    def data_dir(self) -> str | None:
        """For etcd: where on the host it keeps data."""
        inside = PurePosixPath(self.flag("data-dir") or "")
        mounts = {PurePosixPath(at): path for at, path in self.mounts.items()}
        at = next((at for at in (inside, *inside.parents) if at in mounts), None)
        return str(mounts[at] / inside.relative_to(at)) if at and mounts[at] else None

    def api_url(self, own_address: str) -> str:
        """For an API server."""
        port = self.flag("secure-port") or ""
        address = canonical(self.flag("advertise-address") or own_address)
        return url(address, int(port) if port.isdigit() else API_PORT)


@dataclass(frozen=True)
class Taint:
    key: str
    effect: str
    value: str = ""

    def as_in_a_node(self) -> dict[str, str]:
        return {"key": self.key, "effect": self.effect, "value": self.value}


@dataclass(frozen=True)
class Node:
    name: str
    uid: str
    machine_id: str
    addresses: tuple[str, ...]
    ready: bool = True
    cordoned: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    pods: Mapping[str, StaticPod] = field(default_factory=dict)
    # What owns the machine, such as Cluster API.
    manager: str | None = None
    # What its API server said when asked just now. None if it was not asked, or would not tell.
    api_is_ready: bool | None = None
    # Its machine answered that question, if only by refusing the connection.
    is_up: bool = False
    # An image that the machine has already.
    image: str = ""
    # How a reset ended that no connection could follow.
    reset_code: str | None = None
    annotations: Mapping[str, str] = field(default_factory=dict)
    provider_id: str = ""
    # 0 if its kubelet has not told.
    max_pods: int = 0

    @property
    def zone(self) -> str | None:
        return self.labels.get(ZONE_LABEL) or self.labels.get(OLD_ZONE_LABEL)

    @property
    def is_control_plane(self) -> bool:
        return CONTROL_PLANE_LABEL in self.labels or bool(self.pods)

    @property
    def etcd_addresses(self) -> tuple[str, ...]:
        pod = self.pods.get(ETCD)
        return tuple(map(host_of, pod.urls("initial-advertise-peer-urls"))) if pod else ()

    @cached_property
    def all_addresses(self) -> tuple[str, ...]:
        return (*self.etcd_addresses, *self.addresses)

    @property
    def address(self) -> str:
        return next(filter(is_ip, self.all_addresses), self.name)

    @property
    def api_url(self) -> str:
        return self.pods.get(API_SERVER, StaticPod("")).api_url(self.address)

    @property
    def data_dir(self) -> str | None:
        return self.pods[ETCD].data_dir if ETCD in self.pods else None


@dataclass(frozen=True)
class Volume:
    host_path: str
    mount_path: str


@dataclass(frozen=True)
class ExternalEtcd:
    endpoints: tuple[str, ...]
    ca_file: str
    cert_file: str
    key_file: str


@dataclass(frozen=True)
class KubeadmConfig:
    kubernetes_version: str
    endpoint: str = ""
    pki_dir: str = DEFAULT_PKI_DIR
    data_dir: str = DEFAULT_DATA_DIR
    dns_domain: str = "cluster.local"
    service_subnet: str = "10.96.0.0/12"
    external: ExternalEtcd | None = None
    learner_mode: bool = True
    # Extra names in every new API server certificate.
    cert_sans: tuple[str, ...] = ()
    extra_flags: Mapping[str, Flags] = field(default_factory=dict)
    extra_volumes: tuple[Volume, ...] = ()
    text: str = ""


@dataclass(frozen=True)
class ApiReference:
    """A place that names the API server, with the addresses that the name leads to."""

    source: str
    server: str
    addresses: tuple[str, ...]

    def leads_where(self, other: "ApiReference") -> bool:
        ports = {split(reference.server, API_PORT)[1] for reference in (self, other)}
        return len(ports) == 1 and not set(self.addresses).isdisjoint(other.addresses)


CALLERS_KUBECONFIG = "your kubeconfig"
ENDPOINT, CLUSTER_INFO, KUBE_PROXY = "controlPlaneEndpoint", "cluster-info", "kube-proxy"
