"""Child processes."""

import contextlib
import os
import selectors
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from subprocess import PIPE, Popen, TimeoutExpired
from typing import IO

from kubectl_etcd.core.errors import Failure


class TimedOut(Failure):
    pass


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def complaint(self) -> str:
        return last_lines(self.stderr or self.text, 3) or f"exit status {self.code}"


def last_lines(text: str, count: int) -> str:
    return "\n".join([line.strip() for line in text.splitlines() if line.strip()][-count:])


def run(argv: Sequence[str], seconds: float, stdin: bytes = b"") -> Finished:
    with started(argv, PIPE) as child:
        return finish(child, seconds, stdin)


def pipe(source: Popen[bytes], sink: Sequence[str], seconds: float) -> tuple[Finished, Finished]:
    """`source | sink`. The data touches no file on the way."""
    with started(sink, source.stdout) as writer:
        assert source.stdout is not None
        source.stdout.close()  # or the source would not notice a sink that has failed
        source.stdout = None
        written = finish(writer, seconds)
        return finish(source, seconds), written


def skip_past(child: Popen[bytes], mark: bytes, seconds: float) -> None:
    """Or to the end of its output. Not a byte more is read, so another process can take over."""
    assert child.stdout is not None
    deadline, last = time.monotonic() + seconds, b""
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        while last != mark:
            if (left := deadline - time.monotonic()) < 0 or not selector.select(left):
                raise TimedOut(f"nothing began within {seconds:g} s")
            if not (byte := os.read(child.stdout.fileno(), 1)):
                return
            last = (last + byte)[-len(mark) :]


@contextlib.contextmanager
def started(argv: Sequence[str], stdin: int | IO[bytes] | None) -> Iterator[Popen[bytes]]:
    try:
        child = Popen(argv, stdin=stdin, stdout=PIPE, stderr=PIPE)
    except OSError as error:
        raise Failure(f"cannot run {argv[0]}: {error.strerror}") from None
    try:
        yield child
    finally:
        # sudo passes SIGTERM on, and may be beyond this user's signals altogether.
        for end in (child.terminate, child.kill):
            with contextlib.suppress(PermissionError, TimeoutExpired):
                end()
                child.wait(1)


def finish(child: Popen[bytes], seconds: float, stdin: bytes | None = None) -> Finished:
    try:
        stdout, stderr = child.communicate(stdin, seconds)
    except TimeoutExpired as error:
        raise TimedOut(f"{error.cmd[0]} did not finish within {seconds:g} s") from None
    return Finished(child.returncode, stdout or b"", stderr.decode(errors="replace"))
