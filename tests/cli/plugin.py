import contextlib
import os
import pty
import select
import subprocess
import sys
import termios
from pathlib import Path

from tests.schemas import validated

PLUGIN = Path(sys.executable).with_name("kubectl-etcd")


@contextlib.contextmanager
def start_plugin(*words, **environment):
    """With no kubeconfig, unless one is given."""
    with subprocess.Popen(
        [PLUGIN, *map(str, words)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={"PATH": os.environ["PATH"], "KUBECONFIG": "/nonexistent", **environment},
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run_plugin(*words, **environment):
    with start_plugin(*words, **environment) as process:
        out, err = process.communicate(timeout=60)
    assert "Traceback" not in err
    if out.startswith("{"):
        validated(out)
    return subprocess.CompletedProcess(words, process.returncode, out, err)


@contextlib.contextmanager
def on_a_terminal(*words, columns=80, **environment):
    """Yields a function that reads until a text has come, or else to the end."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    env = {"PATH": os.environ["PATH"], "KUBECONFIG": "/nonexistent", "TERM": "xterm", **environment}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)

    def read(until=None):
        text = ""
        with contextlib.suppress(OSError):  # Linux's way of saying that the terminal has closed
            while not until or until not in text:
                assert select.select([ours], [], [], 60)[0], text
                text = (text + os.read(ours, 65536).decode()).replace("\r\n", "\n")
        assert not until or until in text, text
        return text

    with subprocess.Popen([PLUGIN, *map(str, words)], env=env, **streams) as process:
        os.close(theirs)
        try:
            yield read
        finally:
            process.kill()
            os.close(ours)
