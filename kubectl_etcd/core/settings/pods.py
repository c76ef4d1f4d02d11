"""A static pod as a tree in which each flag, variable, mount and volume has a path of its own."""

from itertools import takewhile
from typing import Any

from kubectl_etcd.core.model.nodes import StaticPod, parse_flags
from kubectl_etcd.core.settings.model import Tree

# What the API server fills in, so that a mirror pod compares with a manifest.
_DEFAULTS = {
    "dnsPolicy": "ClusterFirst",
    "enableServiceLinks": True,
    "imagePullPolicy": "IfNotPresent",
    "periodSeconds": 10,
    "preemptionPolicy": "PreemptLowerPriority",
    "protocol": "TCP",
    "schedulerName": "default-scheduler",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "type": "",
}


def is_pod(document: Tree) -> bool:
    try:
        tree_of(document, document["metadata"]["name"])
    except (LookupError, TypeError, AttributeError, ValueError, StopIteration):
        return False
    return True


def tree_of(pod: Tree, component: str) -> Tree:
    spec, metadata = dict(pod["spec"]), pod["metadata"]
    if spec.get("restartPolicy") == "Always":  # in an init container, that is no default
        del spec["restartPolicy"]
    containers = _by("name", spec.pop("containers"))
    own = containers.pop(component if component in containers else next(iter(containers)))
    words = [str(word) for key in ("command", "args") for word in own.pop(key, None) or ()]
    program = list(takewhile(lambda word: not word.startswith("-"), words))
    return {
        "program": program,
        "flags": {flag: list(values) for flag, values in parse_flags(words).items()},
        "env": _by("name", own.pop("env", None)),
        "mounts": _by("mountPath", own.pop("volumeMounts", None)),
        "volumes": _plain(_by("name", spec.pop("volumes", None))),
        "containers": containers,
        "container": _plain(own),
        "spec": _plain(spec),
        "labels": dict(metadata.get("labels") or {}),
        "annotations": dict(metadata.get("annotations") or {}),
    }


def pod_of(tree: Tree, component: str) -> Tree:
    flags = [f"--{flag}={value}" for flag, values in tree["flags"].items() for value in values]
    own = {
        "name": component,
        "command": [*tree["program"], *flags],
        "env": _listed("name", tree["env"]),
        "volumeMounts": _listed("mountPath", tree["mounts"]),
    }
    containers = [own | tree["container"], *_listed("name", tree["containers"])]
    spec = {"containers": containers, "volumes": _listed("name", tree["volumes"])}
    node_metadata = {key: tree[key] for key in ("labels", "annotations")}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": component, "namespace": "kube-system", **node_metadata},
        "spec": spec | tree["spec"],
    }


def as_static_pod(tree: Tree) -> StaticPod:
    paths = {name: host_path(volume) for name, volume in tree["volumes"].items()}
    mounts = ((at, paths.get(mount.get("name"))) for at, mount in tree["mounts"].items())
    flags = {flag: tuple(values) for flag, values in tree["flags"].items()}
    return StaticPod("", flags, mounts={at: path for at, path in mounts if path})


def host_path(volume: Tree) -> str:
    return str((volume.get("hostPath") or {}).get("path", ""))


def _by(key: str, entries: list[Tree] | None) -> Tree:
    return {e[key]: {k: v for k, v in e.items() if k != key} for e in entries or ()}


def _listed(key: str, entries: Tree) -> list[Tree]:
    return [{key: name, **entry} for name, entry in entries.items()]


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    defaults = _DEFAULTS | {"hostPort": value.get("containerPort")}
    return {key: _plain(each) for key, each in value.items() if each != defaults.get(key)}
