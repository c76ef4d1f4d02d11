"""When nothing can be read, the message names the real cause."""

import json
import socket
import socketserver
import threading

import pytest

from kubectl_etcd.connect.etcd import Reply
from kubectl_etcd.core.model.cluster import Effort
from kubectl_etcd.core.safety.health import Probe
from kubectl_etcd.observe.failures import no_answer
from kubectl_etcd.observe.kubernetes import Kubernetes
from kubectl_etcd.observe.signs_of_life import accepts_from_here
from tests.cli.plugin import run_plugin
from tests.kube.test_kubeconfig import write

URL = "https://10.77.0.11:2379"
BLOCKED = Probe(URL, obstacle="exec in etcd-cp1 does not answer")


def said(probe, is_route_slow=False, **effort):
    return str(no_answer(Kubernetes(), [Reply(probe, None, is_route_slow)], Effort(**effort)))


@pytest.mark.parametrize(
    ("probe", "is_route_slow", "advice"),
    [
        (BLOCKED, True, "--request-timeout"),
        (Probe(URL, silent_from=("",), accepts=True), False, "--request-timeout"),
        (Probe(URL, tls_failure="its certificate has expired"), False, "credentials"),
        (Probe(URL, silent_from=("",)), False, "ss -ltnp"),
        (BLOCKED, False, "--host-access ssh"),
    ],
)
def test_only_a_failure_of_tls_is_blamed_on_the_credentials(probe, is_route_slow, advice):
    text = said(probe, is_route_slow)
    kinds = ("--request-timeout", "credentials", "ss -ltnp", "--host-access ssh")
    assert [kind for kind in kinds if kind in text] == [advice]


def test_what_was_tried_is_not_advised():
    assert "--request-timeout=90s" in said(BLOCKED, True, seconds=30)
    by_ssh = said(BLOCKED, ssh=("ssh", "-F", "config"))
    assert by_ssh.endswith("\n  ssh -F config 10.77.0.11 sudo -n true")
    assert "--host-access" not in by_ssh


class Closing(socketserver.BaseRequestHandler):
    """With the client's greeting unread, the close is a reset."""


class ClosingLater(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(65536)


@pytest.mark.parametrize(("verb", "handler"), [("status", Closing), ("check", ClosingLater)])
def test_a_balancer_without_a_backend_is_named_in_the_document(tmp_path, verb, handler):
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as balancer:
        threading.Thread(target=balancer.serve_forever, daemon=True).start()
        config = write(tmp_path, "a", server=f"https://127.0.0.1:{balancer.server_address[1]}")
        flags = ("--kubeconfig", config, "--host-access=none", "--request-timeout=1s")
        done = run_plugin(verb, "-o", "json", *flags)
        balancer.shutdown()
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["id"]) == (1, "api-unavailable")
    assert "closes the connection, as a load balancer does" in finding["message"]
    assert "SSL" not in done.stderr
    assert "credentials" not in done.stderr


def test_a_port_that_accepts_is_no_sign_of_life_where_every_port_does():
    with socket.create_server(("127.0.0.77", 0)) as member:
        url = f"https://127.0.0.77:{member.getsockname()[1]}"
        assert accepts_from_here(url, 1)
        with socket.create_server(("127.0.0.77", 0)) as proxy:
            assert not accepts_from_here(url, 1, proxy.getsockname()[1])
