"""Exec and port-forward, over WebSockets."""

import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

import websocket
from python_socks import ProxyError

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.kube.api import SYSTEM, Api
from kubectl_etcd.kube.proxies import login_at
from kubectl_etcd.support.process import Finished, TimedOut
from kubectl_etcd.support.threads import spawn

STDOUT, STDERR, RESULT = 1, 2, 3
# The library has no other way to bound a connection that its caller has given up on.
websocket.setdefaulttimeout(10)


class ExecForbidden(Failure):
    pass


def _connect(api: Api, url: str) -> Any:
    # Unless it is given both a proxy and exemptions, the library takes the environment's.
    own, options = api.kubeconfig, dict[str, Any](http_proxy_host="unused", http_no_proxy=["*"])
    if proxy := own.proxy:
        if proxy.scheme == "https":  # the library would send its password in the clear
            raise Failure("a pod cannot be entered through an https proxy. Use SSH or --pki-dir")
        options = {
            "http_proxy_host": proxy.hostname,
            "http_proxy_port": proxy.port or (80 if proxy.scheme == "http" else 1080),
            "http_no_proxy": ["no host"],
            "http_proxy_auth": login_at(proxy),
            "proxy_type": proxy.scheme if proxy.scheme.startswith("socks") else "http",
        }
    tls = {"context": own.tls, "server_hostname": own.server_name}
    return websocket.create_connection(
        url,
        header=[f"{name}: {value.encode('latin-1').decode()}" for name, value in api.identity()],
        subprotocols=["v4.channel.k8s.io"],
        sslopt={name: value for name, value in tls.items() if value},
        **options,
    )


@contextlib.contextmanager
def _open(api: Api, pod: str, verb: str, query: str, seconds: float) -> Iterator[Any]:
    url = f"wss{api.server.removeprefix('https')}{SYSTEM}/pods/{pod}/{verb}?{query}"
    try:
        stream = spawn(lambda: _connect(api, url)).result(seconds)
        with contextlib.closing(stream.sock):
            stream.settimeout(seconds)
            yield stream
    except websocket.WebSocketBadStatusException as error:
        if error.status_code == 403:
            raise ExecForbidden(f"RBAC forbids pods/{verb} in kube-system") from None
        raise Failure(f"{verb} in {pod} fails with HTTP {error.status_code}") from None
    except (TimeoutError, websocket.WebSocketTimeoutException):
        raise TimedOut(f"{verb} in {pod} does not answer") from None
    except (OSError, ProxyError, websocket.WebSocketException) as error:
        raise Failure(f"{verb} in {pod} fails: {error}") from None


def _frame(stream: Any) -> bytes | None:
    opcode, data = stream.recv_data()
    return None if opcode == websocket.ABNF.OPCODE_CLOSE else bytes(data)


def execute(api: Api, pod: str, container: str, argv: Sequence[str], seconds: float) -> Finished:
    query = urlencode({"container": container, "command": argv, "stdout": 1, "stderr": 1}, True)
    channels: dict[int, bytes] = defaultdict(bytes)
    deadline = time.monotonic() + seconds
    with _open(api, pod, "exec", query, seconds) as stream:
        while not channels[RESULT] and (frame := _frame(stream)) is not None:
            if frame:
                channels[frame[0]] += frame[1:]
            stream.settimeout(max(0.01, deadline - time.monotonic()))
    try:
        result = json.loads(channels[RESULT])
    except ValueError:
        raise Failure(f"exec in {pod} was cut off") from None
    if result.get("status") == "Success":
        code = 0
    elif result.get("reason") == "NonZeroExitCode":
        code = int(result["details"]["causes"][0]["message"])
    else:
        raise Failure(f"exec in {pod} fails: {result.get('message')}")
    return Finished(code, channels[STDOUT], channels[STDERR].decode(errors="replace"))


class Forwarded:
    """One connection to a port of a pod."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._opened: set[int] = set()

    def send(self, data: bytes) -> None:
        self._stream.send_binary(b"\0" + data)

    def receive(self) -> bytes:
        while frame := _frame(self._stream):
            if frame[0] in self._opened:
                return frame[1:] if frame[0] == 0 else b""
            self._opened.add(frame[0])  # each channel's first frame holds the port number
        return b""


@contextlib.contextmanager
def forward(api: Api, pod: str, port: int, seconds: float) -> Iterator[Forwarded]:
    with _open(api, pod, "portforward", f"ports={port}", seconds) as stream:
        yield Forwarded(stream)
