"""Holds every document that a test gets from the plugin against docs/schemas."""

import json
from functools import cache
from pathlib import Path

import jsonschema

FOLDER = Path(__file__).parents[1] / "docs/schemas"


def _closed(part):
    """The schemas leave room for later releases. This release must list all that it prints."""
    if "properties" in part and "type" in part:
        return part | {"additionalProperties": False}
    return part | {"enum": part["examples"]} if "examples" in part else part


@cache
def _by_kind():
    schemas = [json.loads(path.read_text(), object_hook=_closed) for path in FOLDER.iterdir()]
    return {kind: schema for schema in schemas for kind in schema["properties"]["kind"]["enum"]}


def validated(text):
    document = json.loads(text)
    jsonschema.validate(document, _by_kind()[document["kind"]])
    return document
