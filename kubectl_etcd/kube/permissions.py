"""Asks RBAC beforehand, so that a change is not stopped halfway by a missing permission."""

from collections.abc import Iterable
from typing import NamedTuple

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.plan import Action
from kubectl_etcd.kube.api import Api
from kubectl_etcd.support.threads import each


class Permission(NamedTuple):
    verb: str
    resource: str
    namespace: str = ""
    group: str = ""
    name: str = ""

    def __str__(self) -> str:
        what = f"{self.verb} {self.resource} {self.name}".strip()
        return f"{what} in {self.namespace}" if self.namespace else what


NEEDED: dict[Action, tuple[Permission, ...]] = {
    Action.JOIN: (
        Permission("create", "secrets", "kube-system"),
        Permission("delete", "secrets", "kube-system"),
        Permission("get", "secrets", "kube-system"),
        Permission("patch", "nodes"),
        Permission("delete", "nodes"),
    ),
    Action.DRAIN: (
        Permission("patch", "nodes"),
        Permission("get", "pods"),
        Permission("create", "pods/eviction"),
        Permission("get", "daemonsets", group="apps"),
    ),
    Action.STOP: (
        Permission("get", "leases", "kube-system", "coordination.k8s.io"),
        Permission("patch", "leases", "kube-system", "coordination.k8s.io"),
    ),
    Action.REPOINT: (Permission("get", "leases", "kube-node-lease", "coordination.k8s.io"),),
    Action.CONFIGURE: (
        Permission("patch", "configmaps", "kube-system", name="kubeadm-config"),
        Permission("patch", "configmaps", "kube-system", name="kube-proxy"),
        Permission("patch", "configmaps", "kube-public", name="cluster-info"),
        Permission("patch", "daemonsets", "kube-system", "apps", "kube-proxy"),
    ),
    Action.DELETE_NODE: (Permission("delete", "nodes"),),
    Action.REPOINT_SERVERS: (
        Permission("patch", "configmaps", "kube-system", name="kubeadm-config"),
    ),
}
NEEDED[Action.JOIN_NODE] = NEEDED[Action.JOIN]


def require(api: Api, actions: Iterable[Action]) -> None:
    def is_allowed(permission: Permission) -> bool:
        resource, _, subresource = permission.resource.partition("/")
        attributes = permission._asdict() | {"resource": resource, "subresource": subresource}
        review = api.create(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            {"spec": {"resourceAttributes": attributes}},
        )
        return bool(review["status"]["allowed"])

    needed = sorted({permission for action in actions for permission in NEEDED.get(action, ())})
    denied = [p for p, allowed in zip(needed, each(is_allowed, needed), strict=True) if not allowed]
    if denied:
        raise Failure(
            f"RBAC does not let context {api.kubeconfig.context!r} do what this change needs:\n"
            + "".join(f"  {permission}\n" for permission in denied)
            + "Grant these, or use admin.conf. Nothing was changed."
        )
