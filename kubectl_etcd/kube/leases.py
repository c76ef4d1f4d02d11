"""The leader leases of the controller manager and the scheduler."""

from kubectl_etcd.core.nodes import CONTROLLERS
from kubectl_etcd.kube.api import Api, ApiRefusal

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"


def release(api: Api, hostname: str) -> None:
    """Frees what a stopped host held. The controller manager never does, which costs 15 s."""
    for name in CONTROLLERS:
        lease = api.find(f"{LEASES}/{name}")
        if lease and lease["spec"].get("holderIdentity", "").rpartition("_")[0] == hostname:
            # The version makes this fail, as it should, if someone else has the lease by now.
            unchanged = {"resourceVersion": lease["metadata"]["resourceVersion"]}
            try:
                api.patch(
                    f"{LEASES}/{name}", {"metadata": unchanged, "spec": {"holderIdentity": ""}}
                )
            except ApiRefusal as refusal:
                if refusal.status != 409:
                    raise
