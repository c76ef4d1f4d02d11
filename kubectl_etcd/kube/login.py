"""The credentials of a kubeconfig's user, renewed when they expire or are refused."""

import base64
import contextlib
import json
import math
import os
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.kube.entries import IN_MEMORY, Entries, Entry, kubectl_for
from kubectl_etcd.support import process

# A plugin may be waiting for a person.
LOGIN_SECONDS = 180
# Credentials are renewed this many seconds early, as kubectl renews an oidc token.
MARGIN = 10
# A token in a file may be rotated.
REREAD_SECONDS = 60
# kubectl refreshes a token before it connects. Nothing is here, so a dead API cannot delay it.
NO_SERVER = "https://127.0.0.1:0"
EXEC_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True)
class Credentials:
    header: str = field(default="", repr=False)
    # A certificate and its key.
    pair: tuple[bytes, bytes] = field(default=(b"", b""), repr=False)
    expiry: float = field(default=math.inf, compare=False)


class Login:
    def __init__(self, fetch: Callable[[], Credentials] = Credentials) -> None:
        self._fetch, self._held = fetch, fetch()
        self._lock, self._next_try = threading.Lock(), 0.0
        # Why the last renewal failed. That matters once the old credentials are refused.
        self.failure = ""

    def current(self, refused: Credentials | None = None) -> Credentials:
        def is_stale() -> bool:
            return self._held is refused or self._held.expiry < time.time() + MARGIN

        if not is_stale():  # so that nobody waits for a renewal that another request has asked for
            return self._held
        with self._lock:
            if is_stale() and time.monotonic() > self._next_try:
                try:
                    self._held, self.failure = self._fetch(), ""
                except Failure as error:
                    self.failure = str(error)
                self._next_try = time.monotonic() + MARGIN / 2
            return self._held


def credentials_of(user: Entry, cluster: Entry, paths: str, context: str) -> Credentials:
    """In kubectl's order of precedence."""
    pair = user.content("client-certificate"), user.content("client-key")
    token = user.text("token").strip()
    try:
        if stored := user.content("tokenFile").decode(errors="replace").strip():
            return Credentials(f"Bearer {stored}", pair, time.time() + MARGIN + REREAD_SECONDS)
    except BadInput:
        if not token:
            raise
    if token:
        return Credentials(f"Bearer {token}", pair)
    if name := user.text("username"):
        basic = base64.b64encode(f"{name}:{user.text('password')}".encode())
        return Credentials(f"Basic {basic.decode()}", pair)
    if user.fields.get("auth-provider"):
        return replace(_oidc_token(user, paths, context), pair=pair)
    if user.fields.get("exec") and not pair[0]:
        return _run_plugin(user.part("exec"), cluster)
    return Credentials(pair=pair)


def _run_plugin(plugin: Entry, cluster: Entry) -> Credentials:
    subject, command = f"The credential plugin in {plugin.file}", plugin.text("command")
    is_interactive = plugin.text("interactiveMode") != "Never" and os.isatty(0)
    if plugin.text("interactiveMode") == "Always" and not is_interactive:
        raise BadInput(f"{subject} needs a terminal, and standard input is none.")
    spec: dict[str, object] = {"interactive": is_interactive}
    if plugin.fields.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin.text("apiVersion"), "kind": "ExecCredential", "spec": spec}
    env = os.environ | {item.text("name"): item.text("value") for item in plugin.parts("env")}
    env["KUBERNETES_EXEC_INFO"] = json.dumps(request, default=str)
    program = os.path.abspath(plugin.file.parent / command) if "/" in command else command
    argv, stdin = [program, *plugin.texts("args")], None if is_interactive else subprocess.DEVNULL
    try:
        # Its stderr is left to the operator, since it may say where to log in.
        answer = subprocess.check_output(argv, stdin=stdin, env=env, timeout=LOGIN_SECONDS)
        return _parse(json.loads(answer)["status"])
    except OSError as error:
        cause = f"cannot run {command!r}: {error.strerror}. {plugin.text('installHint')}".strip()
    except subprocess.TimeoutExpired:
        cause = "did not finish."
    except subprocess.CalledProcessError as error:
        cause = f"failed with exit status {error.returncode}."
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = "gave no credentials in the form of an ExecCredential."
    raise BadInput(f"{subject} {cause}")


def _parse(status: dict[str, str]) -> Credentials:
    token, end = status.get("token"), status.get("expirationTimestamp")
    cert, key = ((status.get(f"client{n}Data") or "").encode() for n in ("Certificate", "Key"))
    if not (token or key):
        raise ValueError
    expiry = datetime.fromisoformat(end).timestamp() if end else math.inf
    return Credentials(f"Bearer {token.strip()}" if token else "", (cert, key), expiry)


def _cluster_info(cluster: Entry) -> dict[str, object]:
    ca = base64.b64encode(cluster.content("certificate-authority")).decode()
    extensions = {e.text("name"): e.fields.get("extension") for e in cluster.parts("extensions")}
    names = ("server", "tls-server-name", "proxy-url", "disable-compression")
    info = {name: cluster.fields.get(name) for name in names}
    info |= {"certificate-authority-data": ca, "config": extensions.get(EXEC_EXTENSION)}
    return {name: value for name, value in info.items() if value}


def _oidc_token(user: Entry, paths: str, context: str) -> Credentials:
    """kubectl refreshes it, and saves it with the refresh token, which may be good only once."""
    if user.part("auth-provider").text("name") != "oidc":
        raise BadInput(f"The auth-provider in {user.file} gave no credentials: only oidc is known.")
    if (token := _saved_token(user)).expiry > time.time() + MARGIN:
        return token
    subject = f"The oidc token in {user.file} has expired"
    if IN_MEMORY in paths or not os.access(user.file, os.W_OK):
        raise BadInput(f"{subject}, and a new one cannot be saved in a pipe or a read-only file.")
    argv = [*kubectl_for(paths, context), f"--server={NO_SERVER}", "get", "--raw=/version"]
    said = process.run(argv, LOGIN_SECONDS).complaint
    if (token := _saved_token(user)).expiry > time.time():
        return token
    cause = "its issuer refuses the connection" if "was refused" in said else said
    raise BadInput(f"{subject}, and kubectl cannot refresh it: {cause}")


def _saved_token(user: Entry) -> Credentials:
    saved, expiry = Entries(str(user.file)).find("user", user.name), 0.0
    token = saved.part("auth-provider").part("config").text("id-token")
    with contextlib.suppress(ValueError, LookupError, TypeError):
        expiry = float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    return Credentials(f"Bearer {token}", expiry=expiry)
