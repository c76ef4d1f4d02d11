"""The simulated etcd is held to the real one's contract, but for TLS, the peer port and files."""

import json
from types import SimpleNamespace

import pytest

from kubectl_etcd.core.model.members import CORRUPT, NOSPACE, Alarm
from kubectl_etcd.etcd.client import EtcdError
from tests.etcd.test_contract import (  # noqa: F401 (pytest collects them here)
    promote_a_learner,
    test_a_dead_member_gives_no_answer_and_can_be_removed,
    test_a_learner_from_its_addition_to_its_removal,
    test_compacting_and_defragmenting_give_space_back,
    test_digests_agree_at_one_revision_and_change_with_the_data,
    test_disarming_never_takes_corrupt_along,
    test_keys_and_leases,
    test_only_the_leader_moves_leadership,
    test_status_and_members_are_what_etcdctl_shows,
    test_without_quorum_status_answers_and_the_list_does_not,
)
from tests.simulation.clock import Clock
from tests.simulation.etcd import Client, Raft


class Simulated:
    """What the contract asks of `Loopback`."""

    def __init__(self):
        self.raft, self.ids = Raft(1, Clock()), {}
        for number in range(3):
            self.raft.add(self.url(number, peer=True), is_learner=False)
            self.start(number)

    def url(self, number, peer=False):
        return f"https://127.0.0.1:{2379 + 10 * number + peer}"

    def start(self, number, *_):
        members = self.raft.members.values()
        own = next(m.id for m in members if self.url(number, peer=True) in m.peer_urls)
        self.ids[number] = own
        self.raft.publish(own, f"m{number}", self.url(number))
        self.raft.running.add(own)

    def kill(self, number):
        self.raft.running.remove(self.ids[number])

    freeze = kill

    def client(self, number, seconds=0):
        return Client(self.raft, self.ids[number])

    def raise_alarm(self, kind, member_id):
        self.raft.alarms.add(Alarm(member_id, kind))

    def churn(self, megabytes):
        for _ in range(megabytes):
            self.client(0).put("churn", "x" * 10**6)

    def etcdctl(self, number, verb, *words):
        raft, client = self.raft, self.client(number)
        try:
            client.put(*words) if verb == "put" else client.status()
        except EtcdError:
            return SimpleNamespace(returncode=1)
        shown = {
            "header": {"cluster_id": raft.id, "member_id": client.id},
            "members": [
                {"ID": m.id, "name": m.name, "peerURLs": m.peer_urls, "clientURLs": m.client_urls}
                for m in raft.members.values()
            ],
            "alarms": [{"alarm": {NOSPACE: 1, CORRUPT: 2}[alarm.kind]} for alarm in raft.alarms],
        }
        return SimpleNamespace(returncode=0, stdout=json.dumps(shown))


@pytest.fixture
def etcd():
    return Simulated()


@pytest.fixture
def connect(etcd):
    return etcd.client


def test_a_learner_is_promoted_once_it_has_caught_up(etcd, connect):
    promote_a_learner(etcd, connect)
