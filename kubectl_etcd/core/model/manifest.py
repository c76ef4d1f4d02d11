"""Editing a static pod's manifest in place, so that its comments, quotes and line ends stay.

Each edit is made in the parsed document first. A new text counts only if it parses to that.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from kubectl_etcd.core.errors import Failure

_STRING = "tag:yaml.org,2002:str"
_REST_OF_LINE = re.compile(r"[^\r\n]*")


def with_flag(manifest: str, flag: str, value: str) -> str:
    """In the component's own container. A flag that is missing goes after the first."""
    try:
        places = list(_places_of(flag, value, _words(_parsed(manifest))))
        for index, new in places:
            document = _parsed(manifest)
            manifest = _replaced(manifest, document, _words(document)[index], new)
        return manifest if places else _inserted(manifest, f"--{flag}={value}")
    except (yaml.YAMLError, _NoEdit):
        raise Failure(
            f"Cannot set --{flag} in a manifest: it must be YAML, with a list of flags under "
            "its container's `command` or `args`."
        ) from None


def with_strings(manifest: str, change: Callable[[str], str]) -> str:
    """With each key and value changed. What is no YAML is changed as one string."""
    with contextlib.suppress(yaml.YAMLError, _NoEdit):
        edited = manifest
        for index, old in enumerate(_strings(_parsed(manifest))):
            if (new := change(old.value)) != old.value:
                document = _parsed(edited)
                edited = _replaced(edited, document, _strings(document)[index], new, change)
        return edited
    return change(manifest)


class _NoEdit(Exception):
    pass


def _places_of(flag: str, value: str, words: list[ScalarNode]) -> Iterator[tuple[int, str]]:
    """Each word that has to change, and what it becomes. Words are read as by `parse_flags`."""
    for index, (word, following) in enumerate(pairwise([*(w.value for w in words), "-"])):
        name, equals, _ = word.partition("=")
        if name.startswith("-") and name.lstrip("-") == flag:
            is_one_word = equals or following.startswith("-")
            yield (index, f"{name}={value}") if is_one_word else (index + 1, value)


def _replaced(
    text: str,
    document: Node,
    node: ScalarNode,
    value: str,
    change: Callable[[str], str] | None = None,
) -> str:
    """`change` may give the value if it is applied to the scalar as that is written."""
    start, end, _ = _span(text, node)
    written = text[start:end]
    # The first line of a block scalar has no text, but may have a comment.
    header = re.match(r"[|>]\S*([^\r\n]*)", written)
    spellings = [each + (header[1] if header else "") for each in _spellings(value, node)]
    if change:
        spellings.insert(0, change(written))
    node.tag, node.value = _STRING, value
    return _first_that_means(document, (text[:start] + each + text[end:] for each in spellings))


def _inserted(text: str, word: str) -> str:
    words = _words(_parsed(text))
    if not any(each.value.startswith("--") for each in words):
        raise _NoEdit
    # Never between a flag and its value. A word that is an alias is written elsewhere, and fails.
    whole = [index for index, each in enumerate(words) if re.match(r"--[^=]+=", each.value)]
    for index in (*whole, len(words) - 1):
        with contextlib.suppress(_NoEdit):
            return _inserted_after(text, index, word)
    raise _NoEdit


def _inserted_after(text: str, index: int, word: str) -> str:
    document = _parsed(text)
    places = [(each, at) for each in _lists(document) for at in range(len(each.value))]
    sequence, at = places[index]
    _, end, indent = _span(text, before := sequence.value[at])
    lead = ", "
    if not sequence.flow_style:
        end += len(_REST_OF_LINE.findall(text, end)[0])
        lead = ("\r\n" if "\r\n" in text else "\n") + " " * indent + "- "
    sequence.value.insert(at + 1, ScalarNode(_STRING, word))
    texts = (text[:end] + lead + each + text[end:] for each in _spellings(word, before))
    return _first_that_means(document, texts)


def _spellings(value: str, like: ScalarNode) -> list[str]:
    """In the other scalar's style, and then in the one that can hold anything."""
    own = {None: [value], "'": ["'" + value.replace("'", "''") + "'"]}
    return [*own.get(like.style, ()), json.dumps(value, ensure_ascii=False)]


def _span(text: str, node: ScalarNode) -> tuple[int, int, int]:
    """Its start and end without any anchor or tag, and the column of the last `-` before it."""
    indent = 0
    for token in yaml.scan(_readable(text), yaml.SafeLoader):
        if isinstance(token, yaml.BlockEntryToken):
            indent = token.start_mark.column
        elif isinstance(token, yaml.ScalarToken) and token.end_mark.index == node.end_mark.index:
            start = token.start_mark.index
            return start, start + len(text[start : token.end_mark.index].rstrip()), indent
    raise _NoEdit


def _first_that_means(document: Node, texts: Iterable[str]) -> str:
    for text in texts:
        with contextlib.suppress(yaml.YAMLError, _NoEdit):
            if _meaning(_parsed(text)) == _meaning(document):
                return text
    raise _NoEdit


def _readable(text: str) -> str:
    """The kubelet takes a tab between two tokens, and PyYAML does not."""
    return text.replace("\t", " ")


def _parsed(text: str) -> Node:
    """The first document, which is all that the kubelet reads."""
    document: Node | None = next(yaml.compose_all(_readable(text), yaml.SafeLoader), None)
    if document is None:
        raise _NoEdit
    return document


def _children(node: Node | None) -> list[Node]:
    if isinstance(node, MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, SequenceNode) else []


def _meaning(node: Node) -> object:
    is_scalar = isinstance(node, ScalarNode)
    return node.tag, node.value if is_scalar else [_meaning(each) for each in _children(node)]


def _strings(node: Node) -> list[ScalarNode]:
    """Each once, however many aliases it has."""
    if isinstance(node, ScalarNode):
        return [node] if node.tag == _STRING else []
    return list(dict.fromkeys(found for each in _children(node) for found in _strings(each)))


def _at(node: Node | None, *keys: str) -> Node | None:
    for key in keys:
        pairs = node.value if isinstance(node, MappingNode) else ()
        own = {name.value: value for name, value in pairs if isinstance(name, ScalarNode)}
        merged = own.get("<<")
        sources = merged.value if isinstance(merged, SequenceNode) else filter(None, [merged])
        node = own.get(key) or next(filter(None, (_at(each, key) for each in sources)), None)
    return node


def _lists(document: Node) -> list[SequenceNode]:
    """The `command` and `args` of the container with the component's name, or of the first."""
    containers = _children(_at(document, "spec", "containers"))
    component = _at(document, "metadata", "labels", "component")
    named = [
        each
        for each in containers
        if component and (name := _at(each, "name")) and name.value == component.value
    ]
    found = (_at(own, key) for own in (named or containers)[:1] for key in ("command", "args"))
    return [each for each in found if isinstance(each, SequenceNode)]


def _words(document: Node) -> list[ScalarNode]:
    words = [word for each in _lists(document) for word in each.value]
    if not all(isinstance(word, ScalarNode) for word in words):
        raise _NoEdit
    return words
