"""The clusters, users and contexts of kubeconfig files, merged as kubectl merges them."""

import base64
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.support import documents


@dataclass(frozen=True)
class Entry:
    fields: dict[str, Any]
    # Its relative paths start in this file's folder.
    file: Path

    def text(self, field: str) -> str:
        value = self.fields.get(field)
        if isinstance(value, list | dict):
            raise unusable(self.file, f"{field} is not text")
        return "" if value is None else str(value)

    def texts(self, field: str) -> tuple[str, ...]:
        values = self.fields.get(field) or []
        if not isinstance(values, list):
            raise unusable(self.file, f"{field} is no list")
        return tuple(map(str, values))

    def content(self, field: str) -> bytes:
        """Embedded, or else in the file that the field names."""
        if embedded := self.text(f"{field}-data"):
            try:
                return base64.b64decode("".join(embedded.split()), validate=True)
            except ValueError:
                raise unusable(self.file, f"{field}-data is not base64") from None
        if not (name := self.text(field)):
            return b""
        if not os.path.exists(path := self.file.parent / name):
            raise unusable(self.file, f"its {field}, {path}, does not exist")
        return documents.read_bytes(path, documents.LARGEST_TEXT)


def unusable(file: Path | str, cause: str) -> BadInput:
    return BadInput(f"{file} is not a usable kubeconfig: {cause}.")


class Entries:
    """Of two that have the same name, and of two current contexts, the first file's counts."""

    def __init__(self, paths: str) -> None:
        self.current = ""
        self.named: dict[str, dict[str, Entry]] = defaultdict(dict)
        for file in filter(os.path.isfile, map(Path, paths.split(os.pathsep))):
            found = documents.read_yaml(file, documents.LARGEST_JSON)
            if found and found[0] is not None:
                self._add(found[0], file)
        if not self.named:
            raise BadInput(f"The kubeconfig {paths} is empty.")

    def _add(self, document: object, file: Path) -> None:
        if not isinstance(document, dict):
            raise unusable(file, "it is no mapping")
        self.current = self.current or Entry(document, file).text("current-context")
        for kind in ("cluster", "context", "user"):
            known, items = self.named[kind], document.get(f"{kind}s") or []
            if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
                raise unusable(file, f"{kind}s is no list of mappings")
            seen = set()
            for item in items:
                name, fields = Entry(item, file).text("name"), item.get(kind) or {}
                if name in seen:
                    raise unusable(file, f"it has two {kind}s named {name!r}")
                seen.add(name)
                if not isinstance(fields, dict):
                    raise unusable(file, f"the {kind} {name!r} is no mapping")
                known.setdefault(name, Entry(fields, file))
