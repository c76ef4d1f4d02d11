"""The bearer token of a kubeconfig's user, renewed when it runs out."""

import contextlib
import threading
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from kubernetes.client import Configuration

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.support.threads import spawn

# A credential plugin may be waiting for a person.
LOGIN_SECONDS = 180
MARGIN = timedelta(seconds=10)


class Login:
    """The library's own runs the plugin for every request in a token's last five minutes."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self._lock = threading.Lock()
        self._next_try = 0.0

    def header(self) -> str | None:
        with self._lock:
            expiry = getattr(self._loader, "expiry", None)
            if expiry and expiry - MARGIN < datetime.now(UTC) and time.monotonic() > self._next_try:
                # If this fails, the API server refuses the old token, and that is reported.
                with contextlib.suppress(Exception):
                    spawn(lambda: self._loader.load_and_set(Configuration())).result(LOGIN_SECONDS)
                self._next_try = time.monotonic() + MARGIN.seconds / 2
        header = str(getattr(self._loader, "token", "")).strip()
        if not header.isprintable():
            raise BadInput("The kubeconfig's token has a line break or a control character in it.")
        return header or None
