"""The credentials of a kubeconfig's user. A token that runs out is renewed."""

import base64
import contextlib
import threading
import time
from datetime import UTC, datetime, timedelta

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.kube.credential_plugins import Grant, run_plugin
from kubectl_etcd.kube.entries import Entry

MARGIN = timedelta(seconds=10)


class Login:
    def __init__(self, cluster: Entry, user: Entry) -> None:
        self._cluster, self._user = cluster, user
        self._lock = threading.Lock()
        self._next_try = 0.0
        token = user.content("tokenFile").decode(errors="replace").strip() or user.text("token")
        if not token and (user.fields.get("exec") or user.fields.get("auth-provider")):
            self._grant = run_plugin(cluster, user)
        elif not token and (name := user.text("username")):
            pair = base64.b64encode(f"{name}:{user.text('password')}".encode())
            self._grant = Grant(f"Basic {pair.decode()}")
        else:
            self._grant = Grant(token and f"Bearer {token}")

    @property
    def client_pair(self) -> tuple[bytes, bytes]:
        """The certificate and its key, which may both be empty."""
        user = self._user
        return self._grant.pair or (user.content("client-certificate"), user.content("client-key"))

    def header(self) -> str | None:
        with self._lock:
            expiry = self._grant.header and self._grant.expiry
            if expiry and expiry - MARGIN < datetime.now(UTC) and time.monotonic() > self._next_try:
                # If this fails, the API server refuses the old token, and that is reported.
                with contextlib.suppress(BadInput):
                    self._grant = run_plugin(self._cluster, self._user)
                self._next_try = time.monotonic() + MARGIN.seconds / 2
        header = self._grant.header.strip()
        if not header.isprintable():
            raise BadInput("The kubeconfig's token has a line break or a control character in it.")
        return header or None
