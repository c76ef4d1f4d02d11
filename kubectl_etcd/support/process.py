"""Child processes."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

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
    try:
        done = subprocess.run(argv, input=stdin, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise TimedOut(f"{argv[0]} did not finish within {seconds:g} s") from None
    except OSError as error:
        raise Failure(f"cannot run {argv[0]}: {error.strerror}") from None
    return Finished(done.returncode, done.stdout, done.stderr.decode(errors="replace"))


def pipe(source: Sequence[str], sink: Sequence[str], seconds: float) -> Finished:
    """`source | sink`, with the first failure. The data touches no file on the way."""
    with subprocess.Popen(
        source, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as reader:
        try:
            written = subprocess.run(
                sink, stdin=reader.stdout, capture_output=True, timeout=seconds, check=False
            )
            if written.returncode:
                return Finished(written.returncode, b"", written.stderr.decode(errors="replace"))
            _, complaint = reader.communicate(timeout=seconds)
            return Finished(reader.returncode, b"", complaint.decode(errors="replace"))
        except subprocess.TimeoutExpired:
            raise TimedOut(f"the copy did not finish within {seconds:g} s") from None
        finally:
            reader.kill()
