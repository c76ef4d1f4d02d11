from kubectl_etcd.core.probes import Probe
from kubectl_etcd.operations.dead_ends import no_answer
from kubectl_etcd.operations.kubernetes_side import Kubernetes
from kubectl_etcd.operations.probing import Reply


def test_a_slow_way_in_is_not_blamed_on_the_credentials():
    probe = Probe("https://10.77.0.11:2379", obstacle="exec in etcd-cp1 does not answer")
    slow, other = (no_answer(Kubernetes(), [Reply(probe, None, flag)]) for flag in (True, False))
    assert ("--request-timeout" in slow, "credentials" in slow) == (True, False)
    assert ("--request-timeout" in other, "credentials" in other) == (False, True)
