"""Majority arithmetic. Learners never count, and neither does a voter of unknown health."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Quorum:
    voters: int
    healthy: int

    @property
    def needed(self) -> int:
        return self.voters // 2 + 1

    @property
    def holds(self) -> bool:
        return self.healthy >= self.needed

    @property
    def fault_tolerance(self) -> int:
        return max(0, self.healthy - self.needed)


def fatal_zones(zones: Sequence[str | None]) -> tuple[str, ...] | None:
    """The zones whose loss leaves no majority, given each voter's. None if one is not known."""
    if not zones or None in zones:
        return None
    counts = Counter(zone for zone in zones if zone)
    return tuple(
        sorted(zone for zone, n in counts.items() if not Quorum(len(zones), len(zones) - n).holds)
    )
