"""Settings as the plan lists them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubectl_etcd.core.model.intent import Arrival
from kubectl_etcd.core.model.node_metadata import KUBEADMS_LABELS, KUBEADMS_TAINT, is_of_the_machine
from kubectl_etcd.core.settings.model import KUBELET, Path
from kubectl_etcd.core.settings.pods import host_path

LONGEST = 200
_SECRET = re.compile(r"pass|secret|token|key|credential", re.IGNORECASE)
_SECRET_FLAG = re.compile(r"(password|secret|token|key)$")
_TITLES = {
    "annotations": "annotation",
    "containers": "container",
    "labels": "label",
    "mounts": "mount",
    "program": "command",
    "volumes": "volume",
}


@dataclass(frozen=True)
class Listed:
    node: str
    setting: str
    # Why it is not carried over. None if it is.
    reason: str | None = None


def describe(path: Path, value: Any) -> str:
    part, kind, *keys = path
    name = ".".join(keys)
    if kind == "files":
        return name
    if kind == "flags":
        shown = (_hidden(each) if _SECRET_FLAG.search(name) else each for each in value or ())
        what = " ".join(f"--{name}={each}" for each in shown) or f"--{name}"
    elif kind == "env":
        text = value.get("value", value) if isinstance(value, dict) else value
        is_shown = value is not None and part != KUBELET and not _SECRET.search(keys[0])
        what = f"{keys[0]}={_text(text)}" if is_shown else keys[0]
    else:
        what = f"{_TITLES.get(kind, '')} {name}".strip()
        if kind == "volumes" and isinstance(value, dict):
            what += f": {host_path(value) or _text(value)}"
        elif name == "initContainers" and value:
            what += f": {', '.join(str(each.get('name')) for each in value)}"
        elif value is not None and (kind not in ("mounts", "containers") or len(keys) > 1):
            what += f": {_text(value)}"
    text = re.sub(r"(?<=//)[^/@\s]+@", "***@", f"{part} {'without ' * (value is None)}{what}")
    return _short(text)


def _hidden(value: str) -> str:
    return value if value.startswith("/") or value in ("true", "false") else "***"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _short(text: str) -> str:
    return text if len(text) <= LONGEST else f"{text[: LONGEST - 3]}..."


def listing(new: Arrival) -> Iterator[Listed]:
    """All that the node gets beyond what kubeadm gives it, and then what it does not get."""
    carried, node_metadata = new.carried, new.node_metadata
    lines: list[str] = []
    if carried:
        lines += (describe(*setting) for setting in carried.settings.items())
        lines += sorted({*carried.present, *(copy.path for copy in carried.copies)})
    if node_metadata:
        lines += (
            f"Node label {key}={value}"
            for key, value in node_metadata.labels.items()
            if key not in KUBEADMS_LABELS and (not is_of_the_machine(key) or "topology" in key)
        )
        lines += (
            f"Node taint {t.key}:{t.effect}" for t in node_metadata.taints if t != KUBEADMS_TAINT
        )
        lines += (f"Node annotation {key}" for key in node_metadata.annotations)
    yield from (Listed(new.label, line) for line in lines)
    for omission in carried.omissions if carried else ():
        yield Listed(new.label, omission.setting, omission.reason)
