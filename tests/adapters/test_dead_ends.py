"""When nothing can be read, the message names the real cause."""

import pytest

from kubectl_etcd.core.cluster import Effort
from kubectl_etcd.core.probes import Probe
from kubectl_etcd.operations.dead_ends import no_answer
from kubectl_etcd.operations.kubernetes_side import Kubernetes
from kubectl_etcd.operations.probing import Reply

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
