"""Nodes, and the control plane's static pods on them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from urllib.parse import quote

from kubectl_etcd.core.model.addresses import API_PORT, canonical, split
from kubectl_etcd.core.model.hosts import Addon
from kubectl_etcd.core.model.node_metadata import NodeMetadata
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    COMPONENTS,
    CONTROL_PLANE_LABEL,
    ETCD,
    RESET_ANNOTATION,
    Node,
    StaticPod,
    Taint,
    parse_flags,
)
from kubectl_etcd.kube.api import SYSTEM, Api, Json, ignoring
from kubectl_etcd.support.threads import each, spawn

NODES = "/api/v1/nodes"
# A label or annotation that shows who owns the machine.
MANAGERS = {
    "cluster.x-k8s.io/machine": "Cluster API",
    "kops.k8s.io/instancegroup": "kops",
    "kops.k8s.io/kops-controller-pki": "kops",
    "machine.openshift.io/machine": "OpenShift",
}


def control_plane(api: Api) -> list[Node]:
    """Nodes that have the label or a control-plane pod. Workers are never listed for this."""
    labelled = spawn(lambda: api.items(NODES, labelSelector=CONTROL_PLANE_LABEL))
    pods = _static_pods(api)
    documents = labelled.result()
    unlabelled = set(pods) - {document["metadata"]["name"] for document in documents}
    documents += filter(None, each(lambda name: api.find(f"{NODES}/{name}"), unlabelled))
    return [
        parse_node(document, pods.get(document["metadata"]["name"], {})) for document in documents
    ]


def named(api: Api, names: Iterable[str]) -> list[Node]:
    documents = each(lambda name: api.find(f"{NODES}/{quote(name, safe='')}"), names)
    return [parse_node(document, {}) for document in documents if document]


def everything(api: Api) -> list[Node]:
    return [parse_node(document, {}) for document in api.items(NODES)]


def _static_pods(api: Api) -> dict[str, dict[str, StaticPod]]:
    found = mirror_pods(api).items()
    return {node: {name: parse_pod(pod) for name, pod in pods.items()} for node, pods in found}


def mirror_pods(api: Api) -> dict[str, dict[str, Json]]:
    """By the Node's name, and then by component."""
    selector = f"component in ({','.join(COMPONENTS)})"
    pods: dict[str, dict[str, Json]] = defaultdict(dict)
    for pod in api.items(f"{SYSTEM}/pods", labelSelector=selector):
        if "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {}):
            pods[pod["spec"]["nodeName"]][pod["metadata"]["labels"]["component"]] = pod
    return pods


def parse_node(document: Json, pods: Mapping[str, StaticPod]) -> Node:
    metadata, status = document["metadata"], document.get("status", {})
    node_metadata = {*metadata.get("labels", {}), *metadata.get("annotations", {})}
    return Node(
        name=metadata["name"],
        uid=metadata["uid"],
        machine_id=status.get("nodeInfo", {}).get("machineID", ""),
        addresses=tuple(canonical(entry["address"]) for entry in status.get("addresses", ())),
        ready=is_ready(document),
        cordoned=document.get("spec", {}).get("unschedulable", False),
        labels=metadata.get("labels", {}),
        taints=tuple(
            Taint(taint["key"], taint["effect"], taint.get("value", ""))
            for taint in document.get("spec", {}).get("taints", ())
        ),
        annotations=metadata.get("annotations", {}),
        provider_id=document.get("spec", {}).get("providerID", ""),
        max_pods=int(status.get("capacity", {}).get("pods", "0").replace("k", "000")),
        pods=pods,
        image=pods[ETCD].image if ETCD in pods else _any_image(status),
        reset_code=metadata.get("annotations", {}).get(RESET_ANNOTATION),
        manager=next((name for mark, name in MANAGERS.items() if mark in node_metadata), None),
    )


def _any_image(status: Json) -> str:
    """For choice the sandbox's own, which is never collected. A Node lists only its 50 largest."""
    names = [name for image in status.get("images") or () for name in image.get("names") or ()]
    return str(max(reversed(names), key=lambda name: "/pause" in name, default=""))


def parse_pod(document: Json) -> StaticPod:
    containers = document["spec"]["containers"]
    component = document["metadata"]["labels"]["component"]
    container = next((c for c in containers if c["name"] == component), containers[0])
    volumes = {v["name"]: v.get("hostPath") for v in document["spec"].get("volumes", ())}
    return StaticPod(
        name=document["metadata"]["name"],
        flags=parse_flags([*container.get("command", ()), *container.get("args", ())]),
        ready=is_ready(document),
        image=container.get("image", ""),
        mounts={
            mount["mountPath"]: volume["path"]
            for mount in container.get("volumeMounts", ())
            if (volume := volumes.get(mount["name"]))
        },
    )


def is_ready(document: Json) -> bool:
    conditions = document.get("status", {}).get("conditions", ())
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


def probed(api: Api, node: Node, seconds: float) -> Node:
    """Asks the node's own API server, through whichever one serves the caller."""
    # Each has the host's address, so any shows whether the machine is up.
    pod = node.pods.get(API_SERVER) or next(iter(node.pods.values()), None)
    if not pod:
        return replace(node, api_is_ready=False)
    path = f"{SYSTEM}/pods/https:{pod.name}:{split(node.api_url, API_PORT)[1]}/proxy/readyz"
    # Twice, since the first try may have gone to a sick backend.
    replies = (api.try_once(path, seconds) for _ in range(2))
    status, body = next(filter(None, replies), (0, b""))
    return with_answer(node, status, body)


def with_answer(node: Node, status: int, body: bytes) -> Node:
    # A server that is starting forbids even /readyz, until it has loaded its RBAC rules.
    is_starting = status == 403 and b"cannot get path" in body
    is_withheld = status in (401, 403) and not is_starting
    has_answered = status == 200 or is_starting or b"[+]ping ok" in body
    return replace(
        node,
        api_is_ready=None if is_withheld else status == 200,
        is_up=has_answered or b"connection refused" in body,
    )


def runs(api: Api, node: Node, addon: Addon) -> bool:
    namespace, name = (quote(word, safe="") for word in addon.pod)
    return is_ready(api.find(f"/api/v1/namespaces/{namespace}/pods/{name}-{node.name}") or {})


def set_cordon(api: Api, node: Node, *, cordoned: bool) -> None:
    body = {"metadata": {"uid": node.uid}, "spec": {"unschedulable": cordoned or None}}
    api.patch(f"{NODES}/{node.name}", body)


def delete(api: Api, node: Node) -> None:
    api.delete(f"{NODES}/{node.name}", node.uid)


def mark(api: Api, name: str, choose: Callable[[Node], NodeMetadata], cri_socket: str) -> bool:
    """False if the Node changed meanwhile. kubeadm upgrades by the annotation that it sets last."""
    document = api.get(f"{NODES}/{name}")
    node = parse_node(document, {})
    node_metadata = choose(node)
    metadata = {
        "resourceVersion": document["metadata"]["resourceVersion"],
        "labels": {**dict.fromkeys(node.labels), **node_metadata.labels},
        "annotations": {**node.annotations, **node_metadata.annotations},
    }
    if cri_socket and CONTROL_PLANE_LABEL not in node.labels:
        metadata["annotations"]["kubeadm.alpha.kubernetes.io/cri-socket"] = cri_socket
    taints = [taint.as_in_a_node() for taint in node_metadata.taints]
    with ignoring(409):
        api.patch(f"{NODES}/{name}", {"metadata": metadata, "spec": {"taints": taints}})
        return True
    return False
