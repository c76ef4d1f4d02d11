"""The controllers' leader leases, and the kubelets' heartbeats."""

from kubectl_etcd.core.model.nodes import CONTROLLERS
from kubectl_etcd.kube.api import Api, ignoring

NAMESPACES = "/apis/coordination.k8s.io/v1/namespaces"
LEASES = f"{NAMESPACES}/kube-system/leases"


def release(api: Api, hostname: str) -> None:
    """Frees what a stopped host held. The controller manager never does, which costs 15 s."""
    for name in CONTROLLERS:
        lease = api.find(f"{LEASES}/{name}")
        if lease and lease["spec"].get("holderIdentity", "").rpartition("_")[0] == hostname:
            # The version makes this fail, as it should, if someone else has the lease by now.
            unchanged = {"resourceVersion": lease["metadata"]["resourceVersion"]}
            free = {"metadata": unchanged, "spec": {"holderIdentity": ""}}
            with ignoring(409):
                api.patch(f"{LEASES}/{name}", free)


def heartbeat(api: Api, node: str) -> str:
    """When its kubelet last reached the API."""
    lease = api.find(f"{NAMESPACES}/kube-node-lease/leases/{node}")
    return str(lease["spec"].get("renewTime", "")) if lease else ""
