"""What API clients feel while something happens, and whether an acknowledged write is lost.

Six clients each create up to ten ConfigMaps a second through the cluster's endpoint, on a
kept-alive connection. Like client-go, a client sends a request again only if the server closed
that connection or asked it to, and at most once.

usage, on the desk: python -m tests.lab.witness CLIENTS   (it reports when its input closes)
"""

import base64
import contextlib
import http.client
import json
import os
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tests.lab.cluster import Lab
from tests.lab.shell import PROJECT, LabError, wait_for

CLIENTS, PAUSE, DEADLINE = 6, 0.1, 10
CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
CONNECTION_CLOSED = (ConnectionResetError, BrokenPipeError, ssl.SSLEOFError)


@dataclass
class Write:
    name: str
    began: float
    seconds: float = 0
    was_resent: bool = False
    failure: str | None = None


@dataclass
class Testimony:
    writes: list[Write] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)

    @property
    def failed(self) -> list[Write]:
        return [write for write in self.writes if write.failure]

    @property
    def slowest(self) -> float:
        return max(write.seconds for write in self.writes)

    def __str__(self) -> str:
        resent = sum(write.was_resent for write in self.writes)
        summary = (
            f"{len(self.writes)} requests, {len(self.failed)} failed, {resent} resent, "
            f"slowest {self.slowest:.2f} s, {len(self.lost)} acknowledged writes lost"
        )
        return "\n".join(
            [summary, *(f"  after {w.seconds:.2f} s: {w.failure}" for w in self.failed)]
        )


class Client:
    def __init__(self, server: str, tls: ssl.SSLContext, label: str) -> None:
        self._connection = http.client.HTTPSConnection(server, context=tls, timeout=DEADLINE)
        self._label = label
        self.writes: list[Write] = []

    def _request(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        try:
            data = json.dumps(body) if body else None
            self._connection.request(method, path, data, {"Content-Type": "application/json"})
            reply = self._connection.getresponse()
            text = reply.read()
            if pause := reply.getheader("Retry-After"):
                time.sleep(int(pause))
                raise ConnectionResetError("asked to retry")
            return reply.status, json.loads(text)
        except BaseException:
            self._connection.close()
            raise

    def write_until(self, stop: threading.Event) -> None:
        while not stop.wait(PAUSE):
            write = Write(f"w-{uuid.uuid4().hex}", time.time())
            try:
                self._create(write)
            except (OSError, ValueError, http.client.HTTPException) as error:
                write.failure = repr(error)
            write.seconds = time.time() - write.began
            self.writes.append(write)

    def _create(self, write: Write) -> None:
        body = {"metadata": {"name": write.name, "labels": {"witness": self._label}}}
        try:
            status, reply = self._request("POST", CONFIG_MAPS, body)
        except CONNECTION_CLOSED:
            write.was_resent = True
            status, reply = self._request("POST", CONFIG_MAPS, body)
        if status != 201 and not (status == 409 and write.was_resent):
            write.failure = f"HTTP {status}: {reply.get('message')}"

    def stored(self) -> set[str] | None:
        with contextlib.suppress(OSError, ValueError, KeyError, http.client.HTTPException):
            _, reply = self._request("GET", f"{CONFIG_MAPS}?labelSelector=witness%3D{self._label}")
            return {item["metadata"]["name"] for item in reply["items"]}
        return None


def _connect() -> tuple[str, ssl.SSLContext]:
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    ca = base64.b64decode(cluster["certificate-authority-data"]).decode()
    tls = ssl.create_default_context(cadata=ca)
    with tempfile.NamedTemporaryFile(buffering=0) as pair:
        for part in ("client-certificate-data", "client-key-data"):
            pair.write(base64.b64decode(user[part]))
        tls.load_cert_chain(pair.name)
    return cluster["server"].removeprefix("https://"), tls


def main() -> None:
    server, tls = _connect()
    label, stop = uuid.uuid4().hex, threading.Event()
    clients = [Client(server, tls, label) for _ in range(int(sys.argv[1]))]
    threads = [threading.Thread(target=client.write_until, args=(stop,)) for client in clients]
    for thread in threads:
        thread.start()
    try:
        wait_for("the first writes", lambda: all(client.writes for client in clients))
        print("writing", flush=True)
        sys.stdin.read()
        time.sleep(3)  # harm may show a little later
    finally:
        stop.set()
    for thread in threads:
        thread.join()
    writes = [write for client in clients for write in client.writes]
    stored = wait_for("the ledger's writes", Client(server, tls, label).stored) or set()
    lost = [write.name for write in writes if not write.failure and write.name not in stored]
    print(json.dumps(asdict(Testimony(writes, lost))))


@contextlib.contextmanager
def witness(lab: Lab, clients: int = CLIENTS) -> Iterator[Testimony]:
    """The testimony is filled in when the block ends."""
    command = lab.desk_command(sys.executable, "-m", "tests.lab.witness", clients)
    testimony, pipe = Testimony(), subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=PROJECT, text=True) as process:
        if not process.stdout or process.stdout.readline() != "writing\n":
            raise LabError("the witness did not start")
        try:
            yield testimony
        except BaseException:
            process.kill()
            raise
        report = json.loads(process.communicate()[0])
    testimony.writes = [Write(**write) for write in report["writes"]]
    testimony.lost = report["lost"]
    print(f"witness: {testimony}")


if __name__ == "__main__":
    main()
