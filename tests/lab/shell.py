"""Running commands and waiting, for the rest of the lab."""

import contextlib
import fcntl
import hashlib
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

PROJECT = Path(__file__).resolve().parents[2]
_DEFAULT_BASE = "/var/tmp" if os.geteuid() == 0 else Path.home() / ".cache"
BASE = Path(os.environ.get("LAB_BASE", f"{_DEFAULT_BASE}/kubectl-etcd-lab"))


class LabError(Exception):
    pass


def run(
    *argv: object,
    check: bool = True,
    stdin: str = "",
    timeout: float = 900,
    cwd: Path | None = None,
    env: dict[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in argv]
    done = subprocess.run(
        words,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
        cwd=cwd,
        env={**os.environ, **(env or {})},
    )
    if check and done.returncode:
        output = (done.stdout + done.stderr)[-4000:]
        raise LabError(f"{shlex.join(words)} exited {done.returncode}:\n{output}")
    return done


def wait_for(what: str, attempt: Callable[[], T], seconds: float = 120, pause: float = 0.3) -> T:
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {seconds:g} s for {what}")
        time.sleep(pause)
    return result


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(max_workers=10) as pool:
        return list(pool.map(work, items))


def digest(paths: Iterable[Path]) -> str:
    contents = b"\0".join(path.read_bytes() for path in sorted(paths))
    return hashlib.sha256(contents).hexdigest()[:10]


@contextlib.contextmanager
def exclusively(name: str) -> Iterator[None]:
    BASE.mkdir(parents=True, exist_ok=True)
    with open(BASE / f"{name}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills, built once for each key. A half-built one is built again."""
    folder = BASE / "cache" / f"{name}@{key}"
    with exclusively(name):
        if not (folder / ".complete").exists():
            run("rm", "-rf", folder)
            folder.mkdir(parents=True)
            build(folder)
        (folder / ".complete").touch()
        for other in folder.parent.glob(f"{name}@*"):
            marker = other / ".complete"
            if not marker.exists() or marker.stat().st_mtime < time.time() - 24 * 3600:
                run("rm", "-rf", other)
    return folder
