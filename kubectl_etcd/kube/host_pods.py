"""Privileged pods that lead into a Node's own namespaces."""

import contextlib
import time

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.nodes import Node
from kubectl_etcd.kube.api import SYSTEM, Api, ApiRefusal, Json
from kubectl_etcd.kube.tokens import random_word
from kubectl_etcd.support.threads import each

# The label of every such pod. Its value tells one run's from another's.
HOST_POD = "kubectl-etcd/host-access"
PODS = f"{SYSTEM}/pods"
# The pod of a killed run ends by itself, and the next change deletes it.
LIFE_SECONDS = 3600
# The host's own nsenter, so that any image will do, even an empty one.
ENTER = ("/usr/bin/nsenter", "-t", "1", "-m", "-u", "-i", "-n", "-p", "--")


class NotStarted(Failure):
    pass


class HostPods:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._run = random_word(5)
        self._names: dict[str, str] = {}

    def entrance(self, node: Node, seconds: float) -> list[str]:
        """A local command that runs its further words on the host. Starts a pod if need be."""
        name = self._names.get(node.uid)
        if not name or self._status(name).get("phase") != "Running":
            name = self._start(node, seconds)
        return self._api.kubectl(
            "-n", "kube-system", "exec", "-i", name, "-c", "host", "--", *ENTER
        )

    def has(self, node: Node) -> bool:
        return node.uid in self._names

    def _status(self, name: str) -> Json:
        return dict((self._api.find(f"{PODS}/{name}") or {}).get("status", {}))

    def _start(self, node: Node, seconds: float) -> str:
        if not node.image:
            raise NotStarted(f"{node.name} reports no image that a pod could use")
        self.end(node.uid)
        self._names[node.uid] = name = f"kubectl-etcd-{random_word(8)}"
        try:
            self._api.create(PODS, _document(name, self._run, node))
        except ApiRefusal as refusal:
            if refusal.status != 409:  # a try that seemed to fail may have worked
                del self._names[node.uid]
                raise
        deadline = time.monotonic() + seconds
        while (status := self._status(name)).get("phase") != "Running":
            if status.get("phase") != "Pending" or time.monotonic() > deadline:
                self.end(node.uid)
                raise NotStarted(f"no pod starts on {node.name} ({_cause(status)})")
            time.sleep(0.25)
        return name

    def end(self, node_uid: str) -> None:
        if name := self._names.pop(node_uid, None):
            self._delete(name)

    def _delete(self, name: str) -> None:
        self._api.delete(f"{PODS}/{name}?gracePeriodSeconds=0")

    def sweep(self) -> None:
        """Deletes those of other runs, which only the lock's holder may do."""
        with contextlib.suppress(ApiRefusal):
            others = self._api.items(PODS, labelSelector=f"{HOST_POD},{HOST_POD}!={self._run}")
            each(self._delete, (pod["metadata"]["name"] for pod in others))

    def close(self) -> None:
        with contextlib.suppress(Failure):
            each(self.end, list(self._names))


def _cause(status: Json) -> str:
    states = [state for c in status.get("containerStatuses", ()) for state in c["state"].values()]
    said = (source.get("message") or source.get("reason") for source in (*states, status))
    return str(next(filter(None, said), "its kubelet does not respond"))


def _document(name: str, run: str, node: Node) -> Json:
    has_lib64 = node.labels.get("kubernetes.io/arch") in ("amd64", "ppc64le")
    folders = ["usr", "lib", *["lib64"] * has_lib64]
    container = {
        "name": "host",
        "image": node.image,
        "imagePullPolicy": "Never",
        "command": [*ENTER, "/bin/sh", "-c", f"exec sleep {LIFE_SECONDS}"],
        "env": [
            {"name": "PATH", "value": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/bin"}
        ],
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": f, "mountPath": f"/{f}", "readOnly": True} for f in folders],
    }
    owner = {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}
    return {
        "metadata": {"name": name, "labels": {HOST_POD: run}, "ownerReferences": [owner]},
        "spec": {
            "nodeName": node.name,
            "hostPID": True,
            "hostNetwork": True,
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": 0,
            "priorityClassName": "system-node-critical",
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            # With no type, a folder that is missing would be made on the host.
            "volumes": [
                {"name": f, "hostPath": {"path": f"/{f}", "type": "Directory"}} for f in folders
            ],
        },
    }
