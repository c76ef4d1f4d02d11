"""The shell that runs on hosts. All of it is in the folder `scripts`."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources

_SOURCE = re.compile(r" *\. (\S+)\.sh")


@dataclass(frozen=True)
class Script:
    # Its path in the folder, without the ending.
    name: str

    @property
    def text(self) -> str:
        """Without comment lines, and with each file that it sources in place of that line."""
        return _load(self.name)

    def given(self, variables: Mapping[str, str]) -> str:
        """The only way by which a value gets into shell code."""
        assignments = (f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
        return "".join(assignments) + self.text


@cache
def _files() -> dict[str, str]:
    """All at once, since the plugin may be upgraded before a run needs the one that rolls back."""
    folders = resources.files(__package__).joinpath("scripts").iterdir()
    return {
        f"{folder.name}/{file.name.removesuffix('.sh')}": file.read_text("utf-8")
        for folder in folders
        if folder.is_dir()
        for file in folder.iterdir()
        if file.name.endswith(".sh")
    }


@cache
def _load(name: str) -> str:
    # A test shows that no such line is within a string or a here-document.
    lines = (line for line in _files()[name].splitlines() if line.lstrip()[:1] != "#")
    return "".join(
        _load(sourced[1]) if (sourced := _SOURCE.fullmatch(line)) else f"{line}\n" for line in lines
    )
