"""One request to the API from a host, by its own kubectl and with credentials of our choice."""

import base64
import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script

TRIES, SECONDS = 3, 15
NO_KUBECTL = "NoKubectl"
# Any other failure may be a balancer's dead backend, an election, or a token not yet seen.
_FINAL = ("", NO_KUBECTL, "AlreadyExists", "BadRequest", "Forbidden", "Invalid", "NotFound")


@dataclass(frozen=True)
class Answer:
    # Kubernetes' word for the failure. Empty for a success.
    reason: str = ""
    text: str = ""
    body: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Client:
    host: Host
    # A path on the host, or the whole of one as a line of JSON.
    kubeconfig: str
    variables: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()

    def get(self, path: str) -> Answer:
        return self._persist("get", path, "")

    def create(self, path: str, body: Mapping[str, Any]) -> Answer:
        return self._persist("create -f -", path, json.dumps(body))

    def delete(self, path: str) -> Answer:
        return self._persist("delete", path, "")

    def _persist(self, verb: str, path: str, body: str) -> Answer:
        # A proxy's address may have a password, so these travel on standard input too.
        environment = (f"{name}={value}" for name, value in self.variables.items())
        stdin = "\n".join((self.kubeconfig, *environment, "", body)).encode()
        script, words = Script("api-server/request"), " ".join((*self.flags, verb))
        for attempt in range(TRIES):
            time.sleep(attempt)
            output = self.host.run(
                script, 6 * SECONDS, stdin, words=words, path=path, limit=str(SECONDS)
            )
            if (answer := answer_in(output.decode(errors="replace"))).reason in _FINAL:
                break
        return answer


def answer_in(output: str) -> Answer:
    try:
        return Answer(body=json.loads(output))
    except ValueError:
        last = (output.strip().splitlines() or ["no answer"])[-1]
    if found := re.search(r"Error from server \((\w+)\): (.*)", output):
        return Answer(found[1], found[2])
    return Answer("Unauthorized" if "You must be logged in" in output else "Failed", last)


def kubeconfig(server: str, ca: bytes, user: Mapping[str, str]) -> str:
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(ca).decode()}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "kubernetes", "cluster": cluster}],
        "users": [{"name": "join", "user": user}],
        "contexts": [{"name": "join", "context": {"cluster": "kubernetes", "user": "join"}}],
        "current-context": "join",
    }
    return json.dumps(document)
