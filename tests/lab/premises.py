"""A switch with machines on it and an operator's desk, and its removal whatever happens."""

import contextlib
import fcntl
import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from tests.lab.machine import Machine
from tests.lab.network import HOST_NAMES, Switch
from tests.lab.shell import BASE, PROJECT, exclusively, in_parallel, run

SITES = BASE / "labs"


class Site:
    def __init__(self, name: str) -> None:
        self.name = name
        self.state = SITES / name
        self.switch = Switch(name, self.state)

    def __getitem__(self, host: str) -> Machine:
        return Machine(self.name, host, self.switch)

    def machines(self) -> list[Machine]:
        return [self[name] for name in HOST_NAMES if self[name].disk.exists()]

    def power_off(self) -> None:
        for machine in self.machines():
            machine.unplug()
        in_parallel(Machine.power_off, self.machines())

    def remove(self) -> None:
        with exclusively("removal"):
            self.power_off()
            self.switch.stop()
            run("rm", "-rf", self.state)


@contextlib.contextmanager
def temporary_site() -> Iterator[Site]:
    """A site that goes with this process: a second process removes it if this one is killed."""
    remove_abandoned()
    site = Site(f"lab{uuid.uuid4().hex[:6]}")
    site.state.mkdir(parents=True)
    with open(site.state / "claim", "w") as owner:
        fcntl.flock(owner, fcntl.LOCK_EX)
        os.rename(owner.name, site.state / "owner")
        janitor = subprocess.Popen(
            [sys.executable, "-m", "tests.lab.premises", site.name],
            stdin=subprocess.PIPE,
            cwd=PROJECT,
            start_new_session=True,
        )
        try:
            yield site
        finally:
            janitor.communicate()


def remove_abandoned() -> None:
    """For when the janitor died too."""
    for owner in SITES.glob("*/owner"):
        if not _is_locked(owner):
            Site(owner.parent.name).remove()


def _is_locked(path: Path) -> bool:
    try:
        with open(path) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError):
        return True
    return False


if __name__ == "__main__":
    sys.stdin.read()
    Site(sys.argv[1]).remove()
