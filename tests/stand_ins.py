"""Small servers on loopback, in the place of an API server, an oidc issuer and a proxy."""

import base64
import contextlib
import json
import select
import socket
import socketserver
import ssl
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.pki import issue

CA = issue("ca")
CA_DATA = base64.b64encode(CA.cert_pem.encode()).decode()


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    # The common name in the client's certificate.
    client: str | None
    port: int
    time: float

    @property
    def token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        certificate = self.connection.getpeercert()
        client = certificate["subject"][0][0][1] if certificate else None
        port, now = self.client_address[1], time.monotonic()
        request = Request(self.command, self.path, self.headers, body, client, port, now)
        self.server.requests.append(request)
        status, document, *more = self.server.respond(request)
        data = json.dumps(document).encode()
        self.send_response(status)
        for header in (("Content-Type", "application/json"), ("Content-Length", len(data)), *more):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *words):
        """Tests read stderr."""


@contextlib.contextmanager
def serving(folder, respond=lambda request: (200, {"kind": "Status"})):
    """`respond` gives a status, a document and any headers. The server has `url` and `requests`."""
    issue("server", CA, ["127.0.0.1"]).write(folder / "server")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    tls.load_verify_locations(cadata=CA.cert_pem)
    tls.verify_mode = ssl.CERT_OPTIONAL
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"https://127.0.0.1:{server.server_address[1]}"
        server.respond, server.requests = respond, []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        near = self.request
        if near.recv(4096).startswith(b"CONNECT"):
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:  # SOCKS5: no login, and then success
            near.sendall(b"\5\0")
            near.recv(4096)
            near.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(self.server.target) as far, contextlib.suppress(OSError):
            self.server.ports.append(far.getsockname()[1])
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)


@contextlib.contextmanager
def proxy(target):
    """HTTP and SOCKS5, to one server only. `ports` are those that it connected from."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.target, server.ports = True, target.server_address, []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
