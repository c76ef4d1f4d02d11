"""Whose settings a new node gets: the old node's, or else those that the others agree on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubectl_etcd.core.model.nodes import KubeadmConfig
from kubectl_etcd.core.settings import differences
from kubectl_etcd.core.settings.model import KUBELET, NodeSettings, Path, Settings, Tree
from kubectl_etcd.core.settings.pods import tree_of
from kubectl_etcd.core.settings.renaming import portable_labels, portable_text, renamed
from kubectl_etcd.core.words import release_of

PROVIDER_ID = ((KUBELET, "flags", "provider-id"), (KUBELET, "config", "providerID"))
NODE_LABELS = (KUBELET, "flags", "node-labels")


@dataclass(frozen=True)
class Source:
    name: str
    node: NodeSettings
    # From its name and addresses to the new node's.
    renames: Mapping[str, str] = field(default_factory=dict)
    # Its addresses on networks where the new node has none.
    unmatched: tuple[str, ...] = ()
    is_same_machine: bool = False
    address: str = ""
    # What its Node tells of a kubelet whose host cannot be read.
    shown: Mapping[Path, Any] = field(default_factory=dict)

    def settings(self, part: str, config: KubeadmConfig, shared: Tree | None) -> Settings | None:
        if part != KUBELET:
            return differences.of_pod(self.node, part, config)
        found = differences.of_kubelet(self.node, shared)
        return found if found is None or self.is_same_machine else dict(_portable(found))


def is_of_another_release(source: Source, peers: Sequence[Source], component: str) -> bool:
    def minor(of: Source) -> tuple[int, ...]:
        pod = of.node.pod(component)
        image = tree_of(pod, component)["container"].get("image", "") if pod else ""
        return (release_in(image) or ())[:2]

    theirs = set(filter(None, map(minor, peers)))
    return bool(theirs and minor(source) and minor(source) not in theirs)


def release_in(image: str) -> tuple[int, ...] | None:
    return release_of(image.partition("@")[0].rpartition(":")[2])


def _portable(settings: Settings) -> Iterator[tuple[Path, Any]]:
    for path, value in settings.items():
        if path == NODE_LABELS:
            if labels := list(filter(None, map(portable_labels, value))):
                yield path, labels
        elif path not in PROVIDER_ID:
            yield path, portable_text(value) if path[1] == "files" else value


@dataclass(frozen=True)
class Candidate:
    """One setting, as its source has it."""

    source: Source
    value: Any
    # Several nodes have this very value, so an address in it is not there as any one's own.
    is_shared: bool = False

    @property
    def renames(self) -> Mapping[str, str]:
        return {} if self.is_shared else self.source.renames

    @property
    def translated(self) -> Any:
        return renamed(self.value, self.renames)


def agreed(
    found: Sequence[tuple[Source, Settings]],
) -> tuple[dict[Path, Candidate], dict[Path, list[Candidate]]]:
    """The settings that all of them have alike, and those that only some have."""
    common, others = {}, {}
    for path in dict.fromkeys(path for _, settings in found for path in settings):
        each = [Candidate(source, own[path]) for source, own in found if path in own]
        first, is_everywhere = each[0], len(each) == len(found)
        if is_everywhere and len(each) > 1 and all(c.value == first.value for c in each):
            common[path] = Candidate(first.source, first.value, is_shared=True)
        elif is_everywhere and all(c.translated == first.translated for c in each):
            common[path] = first
        else:
            others[path] = each
    return common, others
