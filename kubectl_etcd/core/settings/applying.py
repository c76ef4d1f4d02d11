"""Giving kubeadm a new node's settings, and seeing whether the node has them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubectl_etcd.core.model.addresses import PEER_PORT, url
from kubectl_etcd.core.model.intent import Arrival
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.nodes import ETCD, Flags, Node
from kubectl_etcd.core.settings.kubelet import flags_in
from kubectl_etcd.core.settings.model import KUBELET, Carried, Kubelet, NodeSettings, Path, Tree
from kubectl_etcd.core.settings.pods import pod_of, tree_of
from kubectl_etcd.core.settings.trees import changed, merge_patch, value_at
from kubectl_etcd.core.settings.words import describe

_PROXY = "(?:HTTPS?|NO)_PROXY|(?:https?|no)_proxy"


def pods_for(carried: Carried, built: Mapping[str, Tree]) -> dict[str, Tree]:
    trees = {name: changed(tree_of(pod, name), carried.of(name)) for name, pod in built.items()}
    return {name: pod_of(tree, name) for name, tree in trees.items()}


def kubelet_of(carried: Carried, shared_config: Tree, own: Kubelet) -> tuple[Tree, Flags]:
    """The configuration and the flags that the new kubelet would have."""
    flags = {flag: tuple(values) for (flag,), values in carried.of(KUBELET, "flags").items()}
    config = changed(shared_config, carried.of(KUBELET, "config"))
    return config, flags | dict(flags_in(own.files.values()))


def proxy_variables(own: Kubelet, carried_texts: Sequence[str]) -> dict[str, str]:
    found = {name: value for name, value in own.variables.items() if re.fullmatch(_PROXY, name)}
    for text in carried_texts:
        active = re.sub(r"(?m)^\s*[#;].*", "", text)
        found |= re.findall(rf"""\b({_PROXY})=["']?([^\s"']*)""", active)
    return found


def patches(new: Arrival, built: Mapping[str, Tree], members: Sequence[Member]) -> dict[str, str]:
    """kubeadm's patch files by name. `built` is what kubeadm builds for the new node."""
    carried, found = new.carried or Carried(), dict[str, Any]()
    for name, pod in built.items():
        if not (settings := carried.of(name)):
            continue
        tree = tree_of(pod, name)
        if name == ETCD:  # a patch replaces the whole command, with the flags that a join adds
            tree["flags"]["initial-cluster"] = [_initial_cluster(new, members)]
            tree["flags"]["initial-cluster-state"] = ["existing"]
        before, after = pod_of(tree, name), pod_of(changed(tree, settings), name)
        found[f"{name}+json.json"] = list(_operations(before, after))
    if config := carried.of(KUBELET, "config"):
        found["kubeletconfiguration+merge.json"] = merge_patch(config)
    return {name: json.dumps(patch) for name, patch in found.items()}


def _initial_cluster(new: Arrival, members: Sequence[Member]) -> str:
    """etcd compares the URLs. The names only have to differ."""
    others = [member for member in members if new.address not in member.addresses]
    names = [new.name, *(member.name for member in others)]
    peers = [
        f"{member.name if member.name and names.count(member.name) == 1 else member.hex_id}={at}"
        for member in others
        for at in member.peer_urls
    ]
    return ",".join([*peers, f"{new.name}={url(new.address, PEER_PORT)}"])


def _operations(before: Tree, after: Tree) -> Iterator[Tree]:
    """A JSON patch that leaves alone each field that does not change."""
    (old, *_), (own, *others) = before["spec"].pop("containers"), after["spec"].pop("containers")
    levels = {key: (before[key], after[key]) for key in ("metadata", "spec")}
    for at, (was, now) in {**levels, "spec/containers/0": (old, own)}.items():
        for key in {**was, **now}:
            if key not in now:
                yield {"op": "remove", "path": f"/{at}/{key}"}
            elif was.get(key) != now[key]:
                yield {"op": "add", "path": f"/{at}/{key}", "value": now[key]}
    for container in others:
        yield {"op": "add", "path": "/spec/containers/-", "value": container}


def images(carried: Carried) -> list[str]:
    """Those that kubeadm does not know of, and so does not pull."""

    def within(value: Any) -> Iterator[str]:
        for key, each in value.items() if isinstance(value, dict) else ():
            yield from [each] if key == "image" and isinstance(each, str) else within(each)
        for each in value if isinstance(value, list) else ():
            yield from within(each)

    own = {p: v for p, v in carried.settings.items() if p[1] in ("container", "containers", "spec")}
    return sorted(set(within(merge_patch(own))))


def lacking(carried: Carried, node: NodeSettings) -> list[str]:
    """What the plan said that the host would have, and it has not."""
    trees = {name: tree_of(pod, name) for name, pod in node.manifests.items()}
    trees[KUBELET] = {"config": node.kubelet.config}

    def has(path: Path, value: Any) -> bool:
        if path[:2] == (KUBELET, "flags"):
            return set(value) <= set(node.kubelet.flags.get(path[2], ()))
        return _includes(value_at(trees, path), value)

    texts = (*carried.present, *(copy.path for copy in carried.copies if copy.renames is not None))
    settings = [describe(*setting) for setting in carried.settings.items() if not has(*setting)]
    return settings + [path for path in texts if not node.kubelet.files.get(path)]


def _includes(actual: Any, wanted: Any) -> bool:
    """kubeadm writes a quantity as text, leaves out what is false, and fills some fields in."""
    if isinstance(wanted, dict):
        return all(_includes(value_at(actual, (key,)), each) for key, each in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(actual) == len(wanted) and all(map(_includes, actual, wanted))
    if not wanted:
        return not actual or (wanted is None and actual == "0s")
    return bool(actual == wanted or _quantity(actual) == _quantity(wanted))


def _quantity(value: Any) -> object:
    text = str(value)
    units = {f"{u}i": 1024**n for n, u in enumerate("KMGTP", 1)} | {"m": 0.001}
    units |= {u: 1000**n for n, u in enumerate("kMGTP", 1)}
    unit = next((unit for unit in units if text.endswith(unit)), "")
    try:
        return round(float(text.removesuffix(unit)) * units.get(unit, 1), 6)
    except ValueError:
        return text


def lacking_metadata(new: Arrival, node: Node) -> list[str]:
    if not (node_metadata := new.node_metadata):
        return []
    labels = (
        k for k, v in node_metadata.labels.items() if node.labels.get(k) != v and "zone" not in k
    )
    notes = (
        key
        for key, value in node_metadata.annotations.items()
        if node.annotations.get(key) != value
    )
    return [
        *(f"Node label {key}" for key in labels),
        *(f"Node taint {taint.key}" for taint in node_metadata.taints if taint not in node.taints),
        *(f"Node annotation {key}" for key in notes),
    ]
