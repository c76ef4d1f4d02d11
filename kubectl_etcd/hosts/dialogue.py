"""A script that the plugin talks to line by line. It sees its input end when the plugin does."""

import contextlib
import subprocess

from kubectl_etcd.hosts.host import Host
from kubectl_etcd.support.threads import spawn


class Dialogue:
    def __init__(self, host: Host, script: str, **variables: str) -> None:
        self._process = subprocess.Popen(
            host.command(script, **variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )

    def says(self, word: bytes, seconds: float) -> bool:
        assert self._process.stdout is not None
        try:
            return bool(spawn(self._process.stdout.readline).result(seconds).strip() == word)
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
