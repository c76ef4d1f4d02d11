"""One contract for both clients, on real etcd. The simulated etcd is held to it too."""

import contextlib
import json
from functools import partial

import pytest

from kubectl_etcd.core.model.backups import Place
from kubectl_etcd.core.model.members import Alarm
from kubectl_etcd.etcd import client as said
from kubectl_etcd.etcd.client import NoAnswer, Rejected, TlsFailure
from kubectl_etcd.etcd.peer import peer_listing
from kubectl_etcd.node.snapshot_files import LocalFile
from tests.etcd.loopback import CLIENT_FILES
from tests.lab.shell import wait_for
from tests.pki import make_pki

pytestmark = pytest.mark.every_release


@pytest.fixture(params=["grpc", "etcdctl"])
def connect(request, etcd):
    return partial(etcd.client, request.param)


def when_settled(change):
    """etcd refuses changes for five seconds after its members connect."""

    def attempt():
        try:
            return [change()]
        except Rejected as refusal:
            if str(refusal) != "etcdserver: unhealthy cluster":
                raise

    return wait_for("etcd to settle", attempt)[0]


def roles(connect):
    """The leader's number, a follower's, and every member's ID by number."""
    ids = [connect(number).status().member_id for number in range(3)]
    leader = ids.index(connect(0).status().leader)
    return leader, (leader + 1) % 3, ids


def test_status_and_members_are_what_etcdctl_shows(etcd, connect):
    shown = json.loads(etcd.etcdctl(1, "member", "list", "-w", "json").stdout)
    listing, status = connect(1).members(), connect(1).status()
    assert {(m.id, m.name, m.peer_urls, m.client_urls, m.is_learner) for m in listing.members} == {
        (m["ID"], m["name"], tuple(m["peerURLs"]), tuple(m["clientURLs"]), False)
        for m in shown["members"]
    }
    assert listing.cluster_id == status.cluster_id == shown["header"]["cluster_id"]
    assert status.member_id == shown["header"]["member_id"]
    assert status.leader in {member.id for member in listing.members}
    assert 0 < status.applied <= status.committed
    assert (status.db_size > 0, status.errors, status.is_learner) == (True, (), False)


def test_a_learner_from_its_addition_to_its_removal(etcd, connect):
    voter, peer_url = connect(0), etcd.url(3, peer=True)
    learner = when_settled(lambda: voter.add_learner(peer_url))
    (listed,) = (member for member in voter.members().members if member.id == learner)
    assert (listed.name, listed.client_urls, listed.is_learner) == ("", (), True)
    with pytest.raises(Rejected, match=r"already exist"):
        voter.add_learner(peer_url)

    etcd.start(3, range(4), "--initial-cluster-state=existing")
    wait_for("the learner", lambda: etcd.etcdctl(3, "endpoint", "status").returncode == 0)
    assert (connect(3).status().is_learner, connect(3).status().member_id) == (True, learner)
    with pytest.raises(Rejected, match="not supported for learner"):
        connect(3, seconds=1).members()
    with pytest.raises(Rejected, match="bad leader transferee"):
        connect(roles(connect)[0]).move_leader(learner)

    voter.remove_member(learner)
    assert len(voter.members().members) == 3
    with pytest.raises(Rejected, match="member not found"):
        voter.remove_member(learner)


def promote_a_learner(etcd, connect):
    voter = connect(0)
    learner = when_settled(lambda: voter.add_learner(etcd.url(3, peer=True)))
    with pytest.raises(Rejected, match="in sync with leader"):
        voter.promote(learner)
    etcd.start(3, range(4), "--initial-cluster-state=existing")
    wait_for("the learner", lambda: etcd.etcdctl(3, "endpoint", "status").returncode == 0)
    voter.promote(learner)
    assert [member.is_learner for member in voter.members().members] == [False] * 4


def test_a_learner_is_promoted_once_it_has_caught_up_and_on_disk_too(etcd, connect, tmp_path):
    promote_a_learner(etcd, connect)
    file = tmp_path / "a.db"
    assert etcd.etcdctl(0, "snapshot", "save", file).returncode == 0
    stored = LocalFile(Place(str(file), None)).summary().members
    assert [member.is_learner for member in stored] == [False] * 4


def test_digests_agree_at_one_revision_and_change_with_the_data(connect):
    connect(0).put("key", "one")
    connect(1).get("key")
    revision = connect(0).status().revision
    before = connect(0).digest(revision)
    connect(0).put("key", "two")
    assert connect(1).digest(revision) == before != connect(0).digest(revision + 1)


def test_only_the_leader_moves_leadership(connect):
    leader, follower, ids = roles(connect)
    with pytest.raises(Rejected, match=said.NOT_LEADER):
        connect(follower).move_leader(ids[follower])
    connect(leader).move_leader(ids[follower])
    assert connect(follower).status().leader == ids[follower]


@pytest.mark.parametrize("death", ["kill", "freeze"])
def test_a_dead_member_gives_no_answer_and_can_be_removed(etcd, connect, death):
    leader, follower, ids = roles(connect)
    getattr(etcd, death)(follower)
    for call in ("status", "members"):
        with pytest.raises(NoAnswer):
            getattr(connect(follower, seconds=0.5), call)()
    with pytest.raises(NoAnswer):
        connect(leader, seconds=0.5).move_leader(ids[follower])
    if death == "kill":
        wait_for(
            "the transfer to be given up",
            lambda: not etcd.etcdctl(leader, "put", "a", "b").returncode,
        )
        when_settled(lambda: connect(leader).remove_member(ids[follower]))
        assert ids[follower] not in {member.id for member in connect(leader).members().members}


def test_one_etcdctl_asks_several_members_and_fails_if_any_is_dead(etcd):
    each = {etcd.url(n): etcd.client("grpc", n).status().member_id for n in range(3)}
    together = etcd.client("etcdctl", 0, 1, 2)
    assert {url: status.member_id for url, status in together.statuses().items()} == each
    together.read_through_each()
    etcd.kill(roles(partial(etcd.client, "grpc"))[1])
    together = etcd.client("etcdctl", 0, 1, 2, seconds=1)
    for call in (together.statuses, together.read_through_each):
        with pytest.raises(NoAnswer):
            call()


def test_without_quorum_status_answers_and_the_list_does_not(etcd, connect):
    etcd.kill(1)
    etcd.kill(2)
    wait_for("the leader to go", lambda: connect(0).status().leader == 0)
    assert "etcdserver: no leader" in connect(0).status().errors
    with pytest.raises((NoAnswer, Rejected)):
        connect(0, seconds=1).members()


def test_keys_and_leases(connect):
    one, other = connect(0), connect(1)
    lease = one.grant(60)
    one.put("/a/2", "-- é\n", lease)
    one.put("/a/1", "")
    one.put("/a0", "outside")
    plain, leased = other.get("/a/", prefix=True)
    assert (plain.key, plain.value, plain.lease) == ("/a/1", b"", 0)
    assert (leased.value.decode(), leased.lease) == ("-- é\n", lease)
    assert leased.created < plain.created == plain.modified
    assert (other.get("/a/"), other.renew(lease)) == ([], True)
    assert 0 < other.seconds_left(lease) <= 60

    other.revoke(lease)
    other.delete("/a/1")
    assert one.get("/a/", prefix=True) == []
    assert (one.renew(lease), one.seconds_left(lease) < 0) == (False, True)
    with pytest.raises(Rejected, match=said.LEASE_NOT_FOUND):
        one.put("/a/3", "", lease)


@pytest.mark.parametrize("foreign", [(0,), (1, 2)], ids=["ca", "client"])
def test_a_foreign_certificate_is_a_tls_failure_and_not_silence(etcd, connect, tmp_path, foreign):
    other = make_pki(tmp_path / "other")
    files = [(other if n in foreign else etcd.pki) / name for n, name in enumerate(CLIENT_FILES)]
    with (
        pytest.raises(TlsFailure),
        contextlib.closing(connect(0, seconds=1, files=files)) as client,
    ):
        client.status()


def test_a_member_restarted_without_quorum_answers_on_its_peer_port(etcd):
    listing = etcd.client("grpc", 0).members()
    for number in range(3):
        etcd.kill(number)
    etcd.start(0, range(3))
    ask = partial(peer_listing, etcd.address(0, peer=True), etcd.credentials(), 2)
    found = wait_for("the peer port", ask)
    assert (found.cluster_id, found.is_linearizable) == (listing.cluster_id, False)
    assert {member.id for member in found.members} == {member.id for member in listing.members}


def test_compacting_and_defragmenting_give_space_back(connect, etcd):
    etcd.churn(12)
    client = connect(1, seconds=30)
    full = client.status()
    for _ in range(3):  # repeating it is no error
        client.compact(full.revision)
    assert client.status().db_in_use < full.db_size / 3
    client.defragment()
    assert client.status().db_size < full.db_size / 3 < connect(2).status().db_size


def test_disarming_never_takes_corrupt_along(connect, etcd):
    def raised():
        listed = json.loads(etcd.etcdctl(0, "alarm", "list", "-w", "json").stdout)
        return sorted(alarm["alarm"] for alarm in listed.get("alarms", ()))

    full, corrupt = Alarm(0xDEAD, "NOSPACE"), Alarm(0, "CORRUPT")
    for alarm in (full, corrupt):
        etcd.raise_alarm(alarm.kind, alarm.member_id)
    with contextlib.suppress(Rejected):
        connect(0).disarm([full])
    assert 2 in raised()
    connect(0).disarm([full, corrupt])
    assert raised() == []
