"""What a drain would meet on a node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Workload:
    """A pod that a drain evicts: not finished, not static, and no DaemonSet's."""

    namespace: str
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    ready: bool = True
    is_managed: bool = True
    has_local_data: bool = False

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def is_met_by(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("Exists", "DoesNotExist"):
            return (self.key in labels) == (self.operator == "Exists")
        return (labels.get(self.key) in self.values) == (self.operator == "In")


@dataclass(frozen=True)
class Budget:
    namespace: str
    name: str
    selector: tuple[Requirement, ...]
    disruptions_allowed: int

    def blocked(self, pods: Sequence[Workload]) -> list[Workload]:
        return [
            pod
            for pod in pods
            if self.disruptions_allowed < 1
            and pod.ready
            and pod.namespace == self.namespace
            and all(requirement.is_met_by(pod.labels) for requirement in self.selector)
        ]
