"""Requests to the API server, each under a deadline."""

import contextlib
import functools
import json
import logging
import ssl
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import urllib3

from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.kube.entries import kubectl_for
from kubectl_etcd.kube.kubeconfig import Kubeconfig
from kubectl_etcd.kube.proxies import login_at
from kubectl_etcd.support.threads import RetryAfter, hedged

Json = dict[str, Any]
Pool = urllib3.PoolManager
SYSTEM = "/api/v1/namespaces/kube-system"
PAGE = 500
HEDGE_SECONDS = 0.4
MOST_KEPT = 10
# Enough to get past a balancer that chooses at random, with half of its backends wrong.
BACKEND_TRIES = 10
_CLOSED = (
    ssl.SSLEOFError,
    ssl.SSLZeroReturnError,
    ssl.SSLSyscallError,
    ConnectionResetError,
    BrokenPipeError,
)
log = logging.getLogger(__name__)


class ApiDown(RetryAfter, Failure):
    pass


class _Silent(ApiDown):
    """There was no reply at all."""


class ApiRefusal(Failure):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@contextlib.contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ApiRefusal as refusal:
        if refusal.status not in statuses:
            raise


def _pool(own: Kubeconfig, tls: ssl.SSLContext) -> Pool:
    options = dict[str, Any](ssl_context=tls, server_hostname=own.server_name, maxsize=MOST_KEPT)
    if not own.proxy:
        return urllib3.PoolManager(**options)
    if own.proxy.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(own.proxy.geturl(), **options)
    if login := login_at(own.proxy):
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=":".join(login))
    return urllib3.ProxyManager(own.proxy.geturl(), proxy_ssl_context=tls, **options)


class Api:
    def __init__(self, kubeconfig: Kubeconfig, seconds: float) -> None:
        self.kubeconfig = kubeconfig
        self.server = kubeconfig.server
        self.ca = kubeconfig.ca
        self.seconds = seconds
        # Once this is set, only an API server that has this object is asked anything.
        self.required: str | None = None
        self._detour: str | None = None
        # By TLS context, so that no connection is used once its certificate has been renewed.
        self._kept = functools.lru_cache(1)(functools.partial(_pool, kubeconfig))

    @property
    def named_server(self) -> str:
        """The server that the operator uses, even while requests go around it."""
        return self.kubeconfig.server if self.server == self._detour else self.server

    def go_around(self, server: str | None) -> None:
        """Sends requests straight to this server. None ends that."""
        self.server, self._detour = server or self.named_server, server

    def is_served(self, path: str, seconds: float) -> bool:
        """Whether any API server behind this address has the object."""
        with contextlib.suppress(Failure, TimeoutError):
            return hedged(lambda: bool(self._connection_with(path, seconds)), _Silent, seconds, 1)
        return False

    def _connection_with(self, path: str, seconds: float, until: float | None = None) -> Pool:
        """A balancer chooses a backend for each connection, and then keeps to it."""
        for _ in range(BACKEND_TRIES):
            pool = _pool(self.kubeconfig, self.kubeconfig.tls)
            if self._send("GET", self.server + path, seconds, kept=pool, until=until).status == 200:
                return pool
            pool.clear()
        raise ApiDown(f"no API server at {self.server} gives {path.rpartition('/')[2]}")

    def identity(self) -> list[tuple[str, str]]:
        """The headers that say who asks, and as whom."""
        own = self.kubeconfig
        if not (header := own.login.current().header).isprintable():
            raise BadInput("The kubeconfig's token has a line break or a control character in it.")
        values = [("Authorization", header), *own.impersonation]
        # Headers go out as Latin-1, and Kubernetes reads them as UTF-8.
        return [(name, value.encode().decode("latin-1")) for name, value in values if value]

    def get(self, path: str, **query: str) -> Json:
        # A balancer may have a sick backend, so a read that hangs is started again beside itself.
        return self._persist("GET", f"{path}?{urlencode(query)}", stagger=HEDGE_SECONDS)

    def find(self, path: str) -> Json | None:
        with ignoring(404):
            return self.get(path)
        return None

    def items(self, path: str, **query: str) -> list[Json]:
        # A long list is slow by itself, and copies of the request would only slow it further.
        stagger = HEDGE_SECONDS if "labelSelector" in query else self.seconds / 3
        items: list[Json] = []
        query["limit"] = str(PAGE)
        while True:
            page = self._persist("GET", f"{path}?{urlencode(query)}", stagger=stagger)
            items += page["items"]
            if not (token := page["metadata"].get("continue")):
                return items
            query["continue"] = token
            query.pop("resourceVersion", None)

    def create(self, path: str, body: Json) -> Json:
        return self._persist("POST", path, body)

    def patch(self, path: str, body: Json) -> None:
        self._persist("PATCH", path, body)

    def delete(self, path: str, uid: str | None = None) -> None:
        """Does nothing if the object is gone, or if another has taken its name."""
        with ignoring(404, 409):
            self._persist("DELETE", path, {"preconditions": {"uid": uid}} if uid else None)

    def kubectl(self, *words: str) -> list[str]:
        """A kubectl for this same cluster, even if the current context is switched meanwhile."""
        own = self.kubeconfig
        names = {"Impersonate-User": "as", "Impersonate-Group": "as-group"}
        values = [
            ("server", self.server),
            ("tls-server-name", own.server_name),  # --server would drop it
            *((names[header], value) for header, value in own.impersonation if header in names),
        ]
        flags = (f"--{flag}={value}" for flag, value in values if value)
        return [*kubectl_for(own.paths, own.context), *flags, *words]

    def expecting(self, name: str) -> "Api":
        """The same credentials, for a server whose certificate must have this name."""
        return Api(replace(self.kubeconfig, server_name=name), self.seconds)

    def try_once(
        self, path: str, seconds: float, server: str | None = None
    ) -> tuple[int, bytes] | None:
        """The HTTP status and the body, or None if there is no answer."""
        try:
            reply = self._send("GET", (server or self.server) + path, seconds)
        except Failure:
            return None
        return reply.status, reply.data

    def is_ready(self, seconds: float, server: str | None = None) -> bool:
        reply = self.try_once("/readyz", seconds, server)
        return bool(reply and reply[0] == 200)

    def _persist(self, verb: str, path: str, body: object = None, stagger: float = 2) -> Json:
        """Every write that the plugin makes is safe to repeat."""
        # A kept connection may lead to a dead server, so only a short read's first try takes one.
        own, may_reuse = self.kubeconfig, iter([stagger == HEDGE_SECONDS and not self.required])
        until = time.monotonic() + self.seconds

        def attempt() -> Json:
            used, url = own.login.current(), self.server + path
            kept = self._kept(own.tls) if next(may_reuse, False) else None
            reply = self._send(verb, url, self.seconds, body, kept, until)
            if reply.status == 401 and own.login.current() != used:
                reply = self._send(verb, url, self.seconds, body, until=until)
            return self._parse(reply)

        try:
            return hedged(attempt, ApiDown, self.seconds, stagger)
        except TimeoutError:
            raise ApiDown(f"{self.server} does not answer within {self.seconds:g} s") from None

    def _send(
        self,
        verb: str,
        url: str,
        seconds: float,
        body: object = None,
        kept: Pool | None = None,
        until: float | None = None,
    ) -> urllib3.BaseHTTPResponse:
        """`until` is when the caller gives up. A probe has none, and waits for no new login."""
        own, used = self.kubeconfig, self.kubeconfig.login.current()
        if not kept and self.required and url.startswith(f"{self.server}/"):
            pool = self._connection_with(self.required, seconds, until)
        else:
            pool = kept or _pool(own, own.tls)
        data = None if body is None else json.dumps(body)
        kind = "application/merge-patch+json" if verb == "PATCH" else "application/json"
        general = {
            "Accept": "application/json, */*",
            "Accept-Encoding": "gzip",
            "Connection": "keep-alive" if kept else "close",
            "User-Agent": "kubectl-etcd",
            **({"Content-Type": kind} if data else {}),
        }
        headers = urllib3.HTTPHeaderDict([*general.items(), *self.identity()])
        if until and time.monotonic() > until:  # a login took long, and failure has been reported
            raise ApiDown("the request has timed out")
        log.debug("%s %s", verb, url)
        try:
            reply = pool.request(verb, url, data, headers=headers, timeout=seconds, retries=False)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self.explain(error) from None
        if reply.status == 401 and until:
            own.login.current(refused=used)
        return reply

    def explain(self, error: BaseException) -> Failure:
        cause = error
        while inner := cause.__cause__ or next(
            (arg for arg in cause.args if isinstance(arg, Exception)), None
        ):
            cause = inner
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = f"its certificate is not trusted ({cause.verify_message})"
            return ApiRefusal(0, f"TLS fails with {self.server}: {why}")
        if isinstance(cause, _CLOSED) or "EOF" in (getattr(cause, "reason", None) or ""):
            why = "as a load balancer does when no API server behind it is ready"
            return _Silent(f"{self.server} closes the connection, {why}")
        if isinstance(cause, ssl.SSLError):
            return ApiRefusal(0, f"TLS fails with {self.server}: {cause.reason or cause}")
        why = getattr(cause, "strerror", None) or str(cause)
        return _Silent(f"{self.server} does not answer ({why})")

    def _parse(self, reply: urllib3.BaseHTTPResponse) -> Json:
        own, status = self.kubeconfig, reply.status
        try:
            document = json.loads(reply.data)
        except ValueError:
            document = None
        if status < 300 and isinstance(document, dict):
            return document
        said = document.get("message") if isinstance(document, dict) else None
        if status >= 500 or status == 429:
            asked = reply.headers.get("Retry-After", "")
            pause = float(asked) if asked.isdecimal() else 0
            raise ApiDown(f"{self.server} answers {said or f'HTTP {status}'}", pause)
        if status == 401:
            said = f"{self.server} does not accept the credentials of {own.context!r}"
            said += own.login.failure and f". {own.login.failure}"
        raise ApiRefusal(status, said or f"{self.server} is no Kubernetes API (HTTP {status})")
