"""The kubelet's flags and variables, as its unit and its environment files spell them."""

import re
from collections.abc import Iterable

from kubectl_etcd.core.model.nodes import Flags, parse_flags


def _lines(text: str) -> list[str]:
    return re.sub(r"(?m)^[ \t]*[#;].*\n?", "", text).replace("\\\n", " ").splitlines()


def flags_in(texts: Iterable[str]) -> Flags:
    flags: dict[str, tuple[str, ...]] = {}
    for line in (line for text in texts for line in _lines(text)):
        if not re.match(r"\s*Exec(?!Start=)", line) and (first := re.search(r"--\w", line)):
            words = re.sub("[\"']", "", line[first.start() :]).split()
            for flag, values in parse_flags([w for w in words if "$" not in w]).items():
                flags[flag] = (*flags.get(flag, ()), *values)
    return flags


def variables_in(environment_file: str) -> dict[str, str]:
    found = (re.match(r"\s*(\w+)=(.*)", line) for line in _lines(environment_file))
    return {pair[1]: pair[2].strip().strip("\"'") for pair in found if pair}


def is_blank(text: str) -> bool:
    """Such as the /etc/default/kubelet of the package."""
    return all(re.fullmatch(r"\s*(\w+=(\"\"|'')?)?\s*", line) for line in _lines(text))
