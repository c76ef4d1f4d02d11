"""A program written against a release works in every later one. Only additions are allowed."""

import json

import pytest

from tests.released import offer
from tests.released.promises import RELEASES, assert_ends_as, assert_reads_as, every_release, frozen

STATUS = frozen(RELEASES[0], "schemas/status")


@every_release
def test_every_command_takes_the_arguments_that_it_took(release):
    today = offer.commands()
    for name, command in frozen(release, "commands").items():
        then, now = command["arguments"], today[name]["arguments"]
        assert len(now) >= len(then), name
        for old, new in zip(then, now, strict=False):
            assert new["required"] <= old["required"], name
            assert new["many"] >= old["many"], name
        assert not any(new["required"] for new in now[len(then) :]), name


@every_release
def test_every_flag_is_taken_as_it_was(release):
    today = offer.commands()
    for name, command in frozen(release, "commands").items():
        then, now = command["flags"], today[name]["flags"]
        for flag, old in then.items():
            new, where = now[flag], f"{name} {flag}"
            assert (new["value"], new["default"]) == (old["value"], old["default"]), where
            assert set(new["names"]) >= set(old["names"]), where
            assert set(new["choices"]) >= set(old["choices"]), where
            assert new["repeatable"] >= old["repeatable"], where
        required = {flag for flag, own in now.items() if own["required"]}
        assert required <= {flag for flag, own in then.items() if own["required"]}, name


@every_release
@pytest.mark.parametrize("kind", ["guards", "findings", "actions"])
def test_every_id_is_still_in_use(release, kind):
    assert set(frozen(release, "names")[kind]) - set(offer.names()[kind]) == set()


@every_release
def test_each_outcome_has_its_exit_code(release):
    assert frozen(release, "exit-codes").items() <= offer.exit_codes().items()


@every_release
def test_the_same_cluster_gives_a_document_that_reads_the_same(release):
    for name, then in frozen(release, "described").items():
        print(name)
        now = offer.document_for(then["cluster"], then["command"])
        assert_reads_as(release, then["document"], json.loads(json.dumps(now)))


@every_release
def test_with_no_cluster_the_program_ends_as_it_did(release, tmp_path):
    assert_ends_as(release, frozen(release, "printed-offline"), offer.printed_offline(tmp_path))


def promised(part, schema, path=""):
    """What a schema lets a reader count on, and the types that it tells a reader to expect."""
    if "$ref" in part:
        part = schema["$defs"][part["$ref"].rpartition("/")[2]]
    kinds = part.get("type", [])
    types = {(path, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds)}
    facts = {(path, f"has {name}") for name in part.get("required", ())}
    facts |= {(path, f"may be {v}") for v in (*part.get("enum", ()), *part.get("examples", ()))}
    facts |= {(path, f"{key} {part[key]}") for key in ("const", "pattern", "format") if key in part}
    inner = [(own, f"{path}.{name}") for name, own in part.get("properties", {}).items()]
    inner += [(own, path) for own in (*part.get("anyOf", ()), *part.get("oneOf", ()))]
    inner += [(part["items"], f"{path}[]")] if "items" in part else []
    for own, where in inner:
        more_facts, more_types = promised(own, schema, where)
        facts, types = facts | more_facts, types | more_types
    return facts | {(where, "is described") for where, _ in types}, types


def broken(then, now):
    (old_facts, old_types), (facts, types) = promised(then, then), promised(now, now)
    known = {path for path, _ in old_types}
    return (old_facts - facts) | {(path, kind) for path, kind in types - old_types if path in known}


@every_release
def test_the_schemas_promise_all_that_they_did(release):
    for path in (release / "schemas").iterdir():
        today = json.loads((offer.PROJECT / "docs/schemas" / path.name).read_text())
        assert broken(json.loads(path.read_text()), today) == set(), path.name


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ('"dbSize"', '"size"', (".members[]", "has dbSize")),
        ('"integer"', '"string"', (".quorum.voters", "string")),
        ('"boolean"', '["boolean", "null"]', (".quorum.available", "null")),
        ('"learner"', '"pupil"', (".members[].role", "may be learner")),
    ],
)
def test_a_change_to_a_schema_would_be_noticed(old, new, found):
    assert found in broken(STATUS, json.loads(json.dumps(STATUS).replace(old, new)))
