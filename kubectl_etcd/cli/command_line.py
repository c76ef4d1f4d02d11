"""A first look at what was typed, which also works on a line that the parser would reject."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

# Other tools' flags, so that their values are not taken for commands.
FOREIGN_WITH_VALUE = (
    *("-n", "--namespace", "-s", "--server", "--token", "--user", "--write-out"),
    *("--command-timeout", "--dial-timeout", "--data-dir", "--name", "--peer-urls"),
)


@dataclass(frozen=True)
class Flag:
    name: str
    value: str | None
    # As it was typed.
    words: tuple[str, ...]


@dataclass(frozen=True)
class CommandLine:
    # The words that name a command of ours, as far as they go, and that command or group.
    path: tuple[str, ...]
    command: Any
    arguments: tuple[str, ...]
    flags: tuple[Flag, ...]
    # For the parser, which wants the command first.
    words: tuple[str, ...]

    @property
    def is_group(self) -> bool:
        return hasattr(self.command, "commands")

    @property
    def is_change(self) -> bool:
        return "--dry-run" in options_of(self.command)

    def has(self, *names: str) -> bool:
        return any(flag.name in names for flag in self.flags)

    def value(self, *names: str) -> str | None:
        return next((flag.value for flag in reversed(self.flags) if flag.name in names), None)


def options_of(command: Any) -> dict[str, Any]:
    return {name: own for own in command.params for name in own.opts if name.startswith("-")}


def _taking_values(command: Any) -> set[str]:
    own = {name for name, option in options_of(command).items() if not option.is_flag}
    return own.union(*map(_taking_values, getattr(command, "commands", {}).values()))


def read(root: Any, typed: Sequence[str]) -> CommandLine:
    with_value = {*_taking_values(root), *FOREIGN_WITH_VALUE}
    command, path, arguments, flags, rest = root, list[str](), list[str](), list[Flag](), []
    words = iter(typed)
    for word in words:
        if word == "--":
            arguments += (last := list(words))
            rest += [word, *last]
        elif word.startswith("-") and word != "-":
            flags.append(_flag(word, words, with_value))
            rest += flags[-1].words
        elif not arguments and word in getattr(command, "commands", ()):
            command = command.commands[word]
            path.append(word)
        else:
            arguments.append(word)
            rest.append(word)
    # These two are the group's own.
    is_for_root = bool(typed) and typed[0] in ("--version", "--")
    ordered = typed if is_for_root else (*path, *rest)
    return CommandLine(tuple(path), command, tuple(arguments), tuple(flags), tuple(ordered))


def _flag(word: str, following: Iterator[str], with_value: set[str]) -> Flag:
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        is_whole = bool(equals)
    else:
        # Short ones may be run together, as in -yojson.
        at = next((at for at in range(1, len(word)) if f"-{word[at]}" in with_value), 0)
        name, value = (f"-{word[at]}", word[at + 1 :]) if at else (word, "")
        is_whole = bool(value)
        if value.startswith("="):  # kubectl takes -o=json, and the parser does not
            return Flag(name, value[1:], (word[: at + 1], value[1:]))
    if is_whole:
        return Flag(name, value, (word,))
    if name in with_value and (taken := next(following, None)) is not None:
        return Flag(name, taken, (word, taken))
    return Flag(name, None, (word,))
