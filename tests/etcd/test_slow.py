"""A frozen process is the slowest member there can be: its port accepts, and it says nothing."""

import json
import shutil
import signal

from kubectl_etcd.connect.routes import DirectRoute
from kubectl_etcd.observe.signs_of_life import signs_of_life
from tests.cli.plugin import run_plugin
from tests.lab.shell import wait_for


def report(etcd, *words, code=0):
    done = run_plugin(*words, "-o", "json", *etcd.flags)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def health(status):
    return {member["name"]: member["health"] for member in status["members"]}


def fixes(document):
    return " ".join(f"{finding['message']} {finding['fix']}" for finding in document["findings"])


def lead(etcd, number):
    assert run_plugin("move-leader", f"m{number}", "--yes", *etcd.flags).returncode == 0


def test_a_frozen_leader_is_slow_until_it_goes_on_or_ends(etcd):
    lead(etcd, 2)
    etcd.freeze(2)
    etcd.wait_until_healthy(0, 1)
    status = report(etcd, "status")
    assert health(status) == {"m0": "healthy", "m1": "healthy", "m2": "slow"}
    assert "kubectl etcd status --request-timeout=10s" in fixes(status)
    assert "etcd replace" not in fixes(status)
    assert "etcd remove" not in fixes(status)
    assert "the data of m2 were not compared" in fixes(report(etcd, "check"))

    etcd.processes[2].send_signal(signal.SIGCONT)
    etcd.wait_until_healthy(2)
    assert set(health(report(etcd, "status")).values()) == {"healthy"}
    # No survivor can be asked on loopback, so the workstation's word alone makes nobody dead.
    etcd.kill(2)
    etcd.wait_until_healthy(0, 1)
    assert health(report(etcd, "status"))["m2"] == "unknown"


def test_two_frozen_members_are_neither_replaced_nor_recovered_from(etcd):
    etcd.freeze(1)
    etcd.freeze(2)
    status = report(etcd, "status")
    assert [health(status)[name] for name in ("m1", "m2")] == ["slow", "slow"]
    assert (status["quorum"]["available"], status["findings"][0]["id"]) == (False, "quorum")
    assert not any(f"etcd {verb}" in fixes(status) for verb in ("replace", "remove", "recover"))
    assert "Quorum is not known" in run_plugin("status", *etcd.flags).stdout
    assert [node["canGoDown"] for node in report(etcd, "check", code=3)["nodes"]] == [False] * 3


def test_with_nothing_readable_each_report_prints_its_document(etcd):
    etcd.freeze(0)
    for verb in ("status", "check"):
        (finding,) = report(etcd, verb, code=1)["findings"]
        assert "accepts connections, but does not answer in time" in finding["message"]
    etcd.kill(0)
    status = report(etcd, "status", code=1)
    assert (status["members"], status["quorum"]["available"]) == ([], False)
    assert "127.0.0.1: does not answer" in fixes(status)


def test_peers_hear_from_a_member_only_while_it_runs(etcd):
    lead(etcd, 0)
    route, member = DirectRoute(etcd.credentials()), etcd.client("grpc", 2).status().member_id

    def signs():
        found = signs_of_life(etcd.url(2), [route], [(route, etcd.url(0))], 1)
        return found.accepts, member in found.heard

    assert signs() == (True, True)
    etcd.freeze(2)
    wait_for("its last bytes", lambda: signs() == (True, False), 10)
    etcd.kill(2)
    assert signs() == (False, False)


def test_a_member_that_begins_anew_alone_is_a_second_cluster(etcd):
    etcd.etcdctl(0, "put", "a", "write")
    etcd.kill(2)
    shutil.rmtree(etcd.folder / "m2")
    etcd.start(2, [2])
    etcd.wait_until_healthy(0, 1, 2)
    status = report(etcd, "status")
    assert (status["findings"][0]["id"], status["quorum"]["voters"]) == ("split-brain", 3)
    assert [len(other["members"]) for other in status["otherClusters"]] == [1]
