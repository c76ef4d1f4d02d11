"""From any inventory to the JSON that `ansible-inventory --list` prints."""

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.support import documents, process

Listing = dict[str, Any]
SECONDS, MOST_FILES = 120, 10_000
# Otherwise Ansible only warns of what it cannot parse, and lists nothing.
_STRICT = (
    "ANSIBLE_INVENTORY_UNPARSED_FAILED=1",
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1",
    "ANSIBLE_NOCOLOR=1",
    "LC_ALL=C.UTF-8",
)


class UndefinedGroup(Exception):
    """With the parent and the child."""


def listing_of(path: Path) -> Listing:
    if path.is_dir():
        _screen(path.rglob("*"))
        return _ask_ansible(path, path)
    data = documents.read_bytes(path, documents.LARGEST_JSON)
    if os.access(path, os.X_OK) and data.startswith((b"#!", b"\x7fELF")):
        if shutil.which("ansible-inventory"):
            return _ask_ansible(path, path)
        return _output_of(path, [str(path.absolute()), "--list"])
    text = documents.decode(path, data)
    if not text.strip():
        raise BadInput(f"{path} is empty.")
    if (saved := _saved_listing(path, text)) is not None:
        return saved
    documents.refuse_beyond(path, len(data), documents.LARGEST_TEXT)
    _screen_text(path, text)
    _screen(
        file for name in ("group_vars", "host_vars") for file in (path.parent / name).rglob("*")
    )
    if path.is_file() and text.encode() == data:
        return _ask_ansible(path, path)
    # Ansible would take a byte-order mark for part of a host's name.
    with tempfile.TemporaryDirectory(prefix="kubectl-etcd-") as folder:
        (clean := Path(folder, path.name)).write_text(text, encoding="utf-8")
        return _ask_ansible(path, clean, f"--playbook-dir={path.parent}")


def _saved_listing(path: Path, text: str) -> Listing | None:
    """Ansible would take it for an empty inventory. None for an inventory in YAML's form."""
    if not text.lstrip().startswith("{"):
        return None
    try:
        document: Listing = json.loads(text)
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply.") from None
    except ValueError as error:
        if '"_meta"' in text or path.suffix == ".json":
            raise BadInput(f"{path} is not valid JSON: {error}.") from None
        return None

    def is_listed(group: object) -> bool:
        parts = (group.get("hosts"), group.get("children")) if isinstance(group, dict) else [group]
        return any(isinstance(part, list) for part in parts)

    return document if "_meta" in document or any(map(is_listed, document.values())) else None


def _screen(files: Iterator[Path]) -> None:
    found = list(islice(files, MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise BadInput(f"The inventory has more than the limit of {MOST_FILES:,} files.")
    for file in found:
        if file.is_file() and file.suffix in ("", ".yml", ".yaml", ".json", ".ini"):
            data = documents.read_bytes(file, documents.LARGEST_TEXT)
            _screen_text(file, data.decode(errors="replace"))


def _screen_text(path: Path, text: str) -> None:
    with contextlib.suppress(yaml.YAMLError):  # it may be INI, and else Ansible says what is wrong
        documents.refuse_a_bomb(path, text)


def _ask_ansible(path: Path, source: Path, *flags: str) -> Listing:
    if not shutil.which("ansible-inventory"):
        raise BadInput(
            f"Reading {path} takes ansible-inventory, which is not on PATH. Install ansible-core, "
            "or give the saved output of `ansible-inventory --list`."
        )
    inventory = f"--inventory={source.absolute()}"
    return _output_of(path, ["env", *_STRICT, "ansible-inventory", inventory, "--list", *flags])


def _output_of(path: Path, argv: list[str]) -> Listing:
    done = process.run(argv, SECONDS)
    said = " ".join(done.stderr.split())
    if done.code:
        if found := re.search(r"\[(\S+):children\] includes undefined group:? '?([\w.-]*\w)", said):
            raise UndefinedGroup(*found.groups())
        raise BadInput(f"{path} cannot be read as an inventory: {_cause(path, done)}")
    with contextlib.suppress(ValueError):
        if isinstance(document := json.loads(done.stdout), dict):
            return document
    raise BadInput(f"{path} does not give an inventory in JSON.")


def _cause(path: Path, done: process.Finished) -> str:
    """Each of Ansible's readers complains, and the one for this kind of file knows best."""
    reader = "yaml" if path.suffix in (".yml", ".yaml", ".json") else "ini"
    for warning in done.stderr.split("[WARNING]:"):
        gist = re.split(r"\n\s*\n|\nOrigin:|The error appears", warning)[0]
        if found := re.search(rf"with '?{reader}'? plugin: (.*)", " ".join(gist.split())):
            return found[1]
    return done.complaint
