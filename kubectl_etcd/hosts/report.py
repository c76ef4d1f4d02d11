"""What a script found on a host, as lines of a key, a tab and a value."""

import math
from collections import defaultdict


class Report(defaultdict[str, list[str]]):
    def __init__(self, output: str) -> None:
        super().__init__(list)
        for line in output.splitlines():
            key, _, value = line.partition("\t")
            self[key].append(value)

    def one(self, key: str) -> str:
        return self[key][0] if self[key] else ""

    def number(self, key: str) -> int:
        """Several numbers are factors, such as blocks and their size."""
        return math.prod(map(int, self.one(key).split() or "0"))
