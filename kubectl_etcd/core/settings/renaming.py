"""Turning what names one machine into what names another."""

import ipaddress
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from kubectl_etcd.core.model.addresses import is_ip
from kubectl_etcd.core.model.node_metadata import is_of_the_machine

# Two addresses are taken to be on one network if they share this many bits.
_NETWORK_BITS = {4: 16, 6: 48}
_FLAG = r"""--{}[= ]([^\s"']+|"[^"\s]*")"""


def counterpart(address: str, candidates: Iterable[str]) -> str | None:
    """The one candidate that is nearest to it, if that is on its network."""
    own = ipaddress.ip_address(address)
    others = (ipaddress.ip_address(other) for other in candidates)
    shared = {
        str(other): own.max_prefixlen - (int(own) ^ int(other)).bit_length()
        for other in others
        if other.version == own.version
    }
    nearest = [other for other, bits in shared.items() if bits == max(shared.values())]
    is_clear = len(nearest) == 1 and shared[nearest[0]] >= _NETWORK_BITS[own.version]
    return nearest[0] if is_clear else None


def _pattern(word: str) -> str:
    if ":" in word:
        return rf"(?<![\w:]){re.escape(word)}(?![\w:])"
    if is_ip(word):
        return rf"(?<![\w.]){re.escape(word)}(?!\w|\.\d)"
    if re.search(r"\d", word):
        return rf"(?<![a-zA-Z0-9]){re.escape(word)}(?![a-zA-Z0-9])"
    # A name such as master is a word too, and counts only where it stands alone.
    return rf"(?:(?<![\w./-])|(?<=//)){re.escape(word)}(?![\w/=-])"


def renamed(value: Any, renames: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {renamed(key, renames): renamed(each, renames) for key, each in value.items()}
    if isinstance(value, list):
        return [renamed(each, renames) for each in value]
    if not isinstance(value, str) or not renames:
        return value
    words = "|".join(map(_pattern, sorted(renames, key=len, reverse=True)))
    return re.sub(words, lambda found: renames[found[0]], value)


def mentioned(value: Any, words: Collection[str]) -> str | None:
    return next((word for word in words if renamed(value, {word: ""}) != value), None)


def portable_labels(labels: str) -> str:
    """Of the kubelet's --node-labels."""
    pairs = labels.strip('"').split(",")
    return ",".join(pair for pair in pairs if not is_of_the_machine(pair.partition("=")[0]))


def portable_text(text: str) -> str:
    """One of the kubelet's files, without what is true of its own machine alone."""

    def labels(found: re.Match[str]) -> str:
        kept = portable_labels(found[1])
        return found[0] if kept == found[1].strip('"') else f"--node-labels={kept}" * bool(kept)

    text = re.sub(_FLAG.format("provider-id"), "", text)
    return re.sub(_FLAG.format("node-labels"), labels, re.sub(r"(?m)^providerID:.*\n?", "", text))
