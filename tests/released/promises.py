"""The frozen releases, and what it means to keep their documents. Their files are never edited."""

import json
from pathlib import Path

import jsonschema
import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/commands.json"))
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def frozen(release, name):
    return json.loads((release / f"{name}.json").read_text())


def fields(value, path=""):
    """Each field that has a value, with its type."""
    found = set() if value is None else {(path, type(value).__name__)}
    if isinstance(value, dict):
        return found.union(*(fields(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return found.union(*(fields(inner, f"{path}[]") for inner in value))
    return found


def assert_reads_as(release, then, now):
    """A program that knows only the release finds in `now` all that it found in `then`."""
    schemas = (json.loads(path.read_text()) for path in (release / "schemas").iterdir())
    (schema,) = (own for own in schemas if then["kind"] in own["properties"]["kind"]["enum"])
    jsonschema.validate(now, schema)
    assert (now["kind"], now.get("outcome")) == (then["kind"], then.get("outcome"))
    assert fields(then) - fields(now) == set()


def assert_ends_as(release, then, now):
    for name, ending in then.items():
        print(name)
        assert now[name]["exit"] == ending["exit"]
        assert_reads_as(release, ending["document"], now[name]["document"])
