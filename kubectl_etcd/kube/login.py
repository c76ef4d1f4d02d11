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
# A token in a file may be rotated.
REREAD = timedelta(minutes=1)


class Login:
    def __init__(self, cluster: Entry, user: Entry) -> None:
        self._cluster, self._user = cluster, user
        self._lock = threading.Lock()
        self._next_try = 0.0
        self._grant = self._fetch()

    def _fetch(self) -> Grant:
        user, token = self._user, self._user.text("token")
        try:
            if stored := user.content("tokenFile").decode(errors="replace").strip():
                return Grant(f"Bearer {stored}", datetime.now(UTC) + MARGIN + REREAD)
        except BadInput:
            if not token:
                raise
        if token:
            return Grant(f"Bearer {token}")
        if name := user.text("username"):
            pair = base64.b64encode(f"{name}:{user.text('password')}".encode())
            return Grant(f"Basic {pair.decode()}")
        runs_exec = user.fields.get("exec") and not user.content("client-certificate")
        if runs_exec or user.fields.get("auth-provider"):
            return run_plugin(self._cluster, user)
        return Grant("")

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
                    self._grant = self._fetch()
                self._next_try = time.monotonic() + MARGIN.seconds / 2
        header = self._grant.header.strip()
        if not header.isprintable():
            raise BadInput("The kubeconfig's token has a line break or a control character in it.")
        return header or None
