"""What runs on a node, and `kubectl drain`."""

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.workloads import Budget, Requirement, Workload
from kubectl_etcd.kube.api import Api, Json
from kubectl_etcd.kube.host_pods import HOST_POD
from kubectl_etcd.kube.nodes import is_ready
from kubectl_etcd.support import process


def workloads_on(api: Api, node: str) -> tuple[Workload, ...]:
    # From the server's cache, which has an index by node. etcd would read every pod.
    pods = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node}", resourceVersion="0")
    return tuple(filter(None, map(parse_workload, pods)))


def parse_workload(pod: Json) -> Workload | None:
    metadata = pod["metadata"]
    owners = [o["kind"] for o in metadata.get("ownerReferences", ()) if o.get("controller")]
    if (
        "DaemonSet" in owners
        or "kubernetes.io/config.mirror" in metadata.get("annotations", {})
        or HOST_POD in metadata.get("labels", {})
        or "deletionTimestamp" in metadata
        or pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    ):
        return None
    return Workload(
        namespace=metadata["namespace"],
        name=metadata["name"],
        labels=metadata.get("labels", {}),
        ready=is_ready(pod),
        is_managed=bool(owners),
        has_local_data=any("emptyDir" in volume for volume in pod["spec"].get("volumes", ())),
    )


def budgets(api: Api) -> tuple[Budget, ...]:
    documents = api.items("/apis/policy/v1/poddisruptionbudgets")
    # A budget with no selector covers no pod; one with an empty selector covers them all.
    return tuple(parse_budget(d) for d in documents if d["spec"].get("selector") is not None)


def parse_budget(document: Json) -> Budget:
    selector = document["spec"]["selector"]
    exact = (Requirement(k, "In", (v,)) for k, v in selector.get("matchLabels", {}).items())
    loose = (
        Requirement(term["key"], term["operator"], tuple(term.get("values", ())))
        for term in selector.get("matchExpressions", ())
    )
    return Budget(
        document["metadata"]["namespace"],
        document["metadata"]["name"],
        (*exact, *loose),
        document.get("status", {}).get("disruptionsAllowed", 0),
    )


def drain(
    api: Api, node: str, seconds: int, *, lose_data: bool, ignore_budgets: bool, wait: bool
) -> str | None:
    """None once the node is drained, or else what the drain still waits for."""
    argv = api.kubectl(
        *("drain", "--ignore-daemonsets", f"--timeout={seconds}s", f"--pod-selector=!{HOST_POD}"),
        *(("--force", "--delete-emptydir-data") if lose_data else ()),
        *(("--disable-eviction",) if ignore_budgets else ()),
        *(() if wait else ("--skip-wait-for-delete-timeout=5",)),
        *("--", node),
    )
    try:
        done = process.run(argv, seconds + 15)
    except process.TimedOut as error:
        return str(error)
    if not done.code:
        return None
    if done.code in (126, 127) or "cannot delete" in done.stderr or "forbidden" in done.stderr:
        raise Failure(f"kubectl drain fails: {done.complaint}")
    failed = (line for line in done.stderr.splitlines() if line.startswith("error when evicting"))
    return next(failed, process.last_lines(done.stderr, 1))
