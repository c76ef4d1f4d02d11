"""One request to the API from a host, by its own kubectl and with credentials of our choice."""

import base64
import json
import re
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.dry_run import NO_PROXY

TRIES, SECONDS = 3, 15
NO_KUBECTL = "NoKubectl"
# Any other failure may be a balancer's dead backend, an election, or a token not yet seen.
_FINAL = ("", NO_KUBECTL, "AlreadyExists", "BadRequest", "Forbidden", "Invalid", "NotFound")
_REQUEST = f"""{NO_PROXY}
command -v kubectl >/dev/null || {{ echo "Error from server ({NO_KUBECTL}): no kubectl"; exit; }}
IFS= read -r kubeconfig; IFS= read -r variables; eval "$variables"
case $kubeconfig in
  /*) file=$kubeconfig ;;
  *) file=; trap 'rm -f "$file"' EXIT; fail_on_signals
     file=$(mktemp -p /run); printf %s "$kubeconfig" >"$file" ;;
esac
exec 3>&1
said=$(kubectl --kubeconfig="$file" --cache-dir=/dev/null --request-timeout={SECONDS}s \\
  $words --raw "$path" 2>&1 >&3) || printf '\\n%s\\n' "${{said:-kubectl failed}}"
"""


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
        exports = "".join(f"export {k}={shlex.quote(v)}; " for k, v in self.variables.items())
        stdin, words = (
            f"{self.kubeconfig}\n{exports}\n{body}".encode(),
            " ".join((*self.flags, verb)),
        )
        for attempt in range(TRIES):
            time.sleep(attempt)
            output = self.host.run(_REQUEST, 6 * SECONDS, stdin, words=words, path=path)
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
