"""The clusters, users and contexts of kubeconfig files, merged as kubectl merges them.

`kubectl config view` will not do: it drops the folder that a relative `tokenFile` or `command`
starts in, and its errors quote tokens.
"""

import base64
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.support import documents

# Where other processes of this user find what came through a pipe.
IN_MEMORY = f"/proc/{os.getpid()}/fd/"


@dataclass(frozen=True)
class Entry:
    fields: dict[str, Any]
    # Its relative paths start in this file's folder.
    file: Path
    name: str = ""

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

    def part(self, field: str) -> "Entry":
        if not isinstance(fields := self.fields.get(field) or {}, dict):
            raise unusable(self.file, f"{field} is no mapping")
        return Entry(fields, self.file, self.text("name"))

    def parts(self, field: str) -> list["Entry"]:
        items = self.fields.get(field) or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise unusable(self.file, f"{field} is no list of mappings")
        return [Entry(item, self.file) for item in items]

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


def kubectl_for(paths: str, context: str) -> list[str]:
    program = os.environ.get("KUBECTL_PATH", "kubectl")
    return ["env", f"KUBECONFIG={paths}", program, f"--context={context}"]


class Entries:
    """Of two that have the same name, and of two current contexts, the first file's counts."""

    def __init__(self, paths: str) -> None:
        self.paths, self.current = paths, ""
        self.named: dict[str, dict[str, Entry]] = defaultdict(dict)
        for file in filter(os.path.isfile, map(Path, paths.split(os.pathsep))):
            found = documents.read_yaml(file, documents.LARGEST_JSON)
            if found and found[0] is not None:
                self._add(Entry({"the document": found[0]}, file).part("the document"))
        if not self.named:
            raise BadInput(f"The kubeconfig {paths} is empty.")

    def _add(self, document: Entry) -> None:
        self.current = self.current or document.text("current-context")
        for kind in ("cluster", "context", "user"):
            own: dict[str, Entry] = {}
            for entry in (item.part(kind) for item in document.parts(f"{kind}s")):
                if own.setdefault(entry.name, entry) is not entry:
                    raise unusable(document.file, f"it has two {kind}s named {entry.name!r}")
            self.named[kind] = own | self.named[kind]

    def find(self, kind: str, name: str) -> Entry:
        if name not in self.named[kind]:
            raise unusable(self.paths, f"it has no {kind} {name!r}")
        return self.named[kind][name]
