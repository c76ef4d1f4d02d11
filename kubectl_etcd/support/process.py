"""Child processes."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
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


def pipe(source: Sequence[str], sink: Sequence[str], seconds: float) -> tuple[Finished, Finished]:
    """`source | sink`. The data touches no file on the way."""
    with started(source, DEVNULL) as reader, started(sink, reader.stdout) as writer:
        assert reader.stdout is not None
        reader.stdout.close()  # or the source would not notice a sink that has failed
        reader.stdout = None
        written = finish(writer, seconds)
        return finish(reader, seconds), written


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
