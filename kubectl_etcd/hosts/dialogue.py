"""A script that the plugin talks to line by line. It sees its input end when the plugin does."""

import contextlib
import subprocess

from kubectl_etcd.hosts.host import OUTPUT_MARK, Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support.threads import spawn


class Dialogue:
    def __init__(self, host: Host, script: Script, **variables: str) -> None:
        self._process = subprocess.Popen(
            host.command(script, **variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self._has_begun = False

    def _next_line(self) -> bytes:
        assert self._process.stdout is not None
        while not self._has_begun and (line := self._process.stdout.readline()):
            self._has_begun = line.endswith(OUTPUT_MARK)
        return self._process.stdout.readline()

    def says(self, word: bytes, seconds: float) -> bool:
        try:
            return spawn(self._next_line).result(seconds).strip() == word
        except TimeoutError:
            return False

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def prompt(self) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # it has ended, or has been ended
            self._process.stdin.write(b"\n")

    def end(self, wait_seconds: float = 0) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        with contextlib.suppress(TimeoutError):
            spawn(self._process.wait).result(wait_seconds)
