"""Names for the shell to complete."""

from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.model.nodes import CONTROL_PLANE_LABEL
from kubectl_etcd.kube import kubeconfig
from kubectl_etcd.kube.api import Api
from kubectl_etcd.kube.nodes import NODES

# As long as kubectl's own completion waits.
SECONDS = 5


def control_plane_names(access: Access) -> list[str]:
    api = Api(kubeconfig.load(access.kubeconfig, access.context, access.as_user), SECONDS)
    return [
        node["metadata"]["name"] for node in api.items(NODES, labelSelector=CONTROL_PLANE_LABEL)
    ]
