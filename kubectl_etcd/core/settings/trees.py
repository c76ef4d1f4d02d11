"""Comparing and changing nested maps. A list counts as one value."""

import copy
from collections.abc import Mapping
from typing import Any

from kubectl_etcd.core.settings.model import Path, Settings, Tree


def compare(base: Tree, actual: Tree, at: Path = ()) -> Settings:
    found: Settings = {}
    for key in {**actual, **base}:
        before, after = base.get(key), actual.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            found |= compare(before, after, (*at, key))
        elif before != after:
            found[(*at, key)] = after
    return found


def changed(base: Tree, settings: Mapping[Path, Any]) -> Tree:
    tree = copy.deepcopy(base)
    for (*parents, key), value in settings.items():
        if value is not None:
            _branch(tree, parents)[key] = value
        elif isinstance(branch := value_at(tree, tuple(parents)), dict):
            branch.pop(key, None)
    return tree


def merge_patch(settings: Mapping[Path, Any]) -> Tree:
    patch: Tree = {}
    for (*parents, key), value in settings.items():
        _branch(patch, parents)[key] = value
    return patch


def _branch(tree: Tree, keys: list[str]) -> Tree:
    for key in keys:
        if not isinstance(tree.get(key), dict):
            tree[key] = {}
        tree = tree[key]
    return tree


def value_at(tree: Any, path: Path) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree
