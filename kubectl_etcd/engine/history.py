"""Tells the cluster when a change begins and how it ends."""

import contextlib
import getpass
import socket
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Self

from kubectl_etcd.core.words import command
from kubectl_etcd.kube import events
from kubectl_etcd.kube.api import Api
from kubectl_etcd.support.threads import spawn

# An API that is down must not hold the exit up.
SECONDS = 2


def operator() -> str:
    user = "someone"
    with contextlib.suppress(KeyError, OSError):
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}"


class History:
    def __init__(self, api: Api | None) -> None:
        self._api = api
        self._command = ""
        self._nodes: Sequence[str] = ()
        self._sent: list[Future[None]] = []

    def begin(self, words: Sequence[str], nodes: Sequence[str]) -> None:
        # Many more can read Events than may know what a hook holds.
        shown = (
            "CMD" if before == "--hook" else word
            for before, word in zip(("", *words), words, strict=False)
        )
        is_first = not self._command  # a run may take one lock after another
        self._command, self._nodes = command(*shown), nodes
        if is_first:
            self._tell("ChangeStarted", "began", is_warning=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        has_failed = kind is not None
        if self._command:
            reason, verb = (
                ("ChangeFailed", "did not finish") if has_failed else ("ChangeFinished", "finished")
            )
            self._tell(reason, verb, is_warning=has_failed)
            wait(self._sent, SECONDS)

    def _tell(self, reason: str, verb: str, *, is_warning: bool) -> None:
        if api := self._api:
            message = f"{operator()} (context {api.kubeconfig.context}) {verb} `{self._command}`"
            self._sent.append(
                spawn(
                    lambda: events.leave(api, self._nodes, reason, message, is_warning=is_warning)
                )
            )
