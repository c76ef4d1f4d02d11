"""How answers and silences become health."""

import pytest

from kubectl_etcd.core.model.members import Alarm
from kubectl_etcd.core.safety.health import Listing, Probe, Status, are_of_one_mind, assemble
from tests import world

MEMBERS = tuple(world.member(f"cp{number}", {"health": "unknown"}) for number in (1, 2, 3))


def url(number):
    return f"https://10.0.0.{number}:2379"


def answer(number, *, read=True, leader=0xA1, cluster=1, members=MEMBERS, applied=90, **more):
    member_id = more.pop("member_id", 0xA0 + number)
    status = Status(cluster, member_id, "3.6.5", leader, 1, 100, applied, **more)
    return Probe(url(number), status, Listing(cluster, members, read) if members else None)


def third(probe):
    return assemble([answer(1), answer(2), probe]).members[2]


@pytest.mark.parametrize(
    ("probe", "health"),
    [
        (answer(3), "healthy"),
        (answer(3, read=False), "slow"),
        (answer(3, read=False, leader=0), "unhealthy"),
        (Probe(url(3), silent_from=("10.0.0.1", "10.0.0.2")), "unreachable"),
        (Probe(url(3), silent_from=("", "10.0.0.2")), "unreachable"),
        (Probe(url(3), silent_from=("10.0.0.1",)), "unknown"),
        (Probe(url(3), silent_from=("", "")), "unknown"),
        (Probe(url(3), silent_from=("10.0.0.7", "10.0.0.8")), "unknown"),
        (Probe(url(3), silent_from=("10.0.0.1",) * 2, tls_failure="expired"), "unknown"),
        (Probe(url(3), obstacle="exec is forbidden"), "unknown"),
        (Probe(url(3), listing=Listing(1, MEMBERS, False), silent_from=("",)), "unknown"),
        (answer(3, member_id=0xEE, cluster=2, members=MEMBERS[2:]), "unreachable"),
    ],
)
def test_dead_takes_repeated_silence_and_a_survivors_word(probe, health):
    assert third(probe).health == health


CONFIRMED = ("10.0.0.1", "10.0.0.2")


@pytest.mark.parametrize(
    ("signs", "health"),
    [
        ({"accepts": True}, "slow"),
        ({"heard": frozenset({0xA2, 0xA3})}, "slow"),
        ({"heard": frozenset({0xA2})}, "unreachable"),
    ],
)
def test_a_silent_member_with_a_sign_of_life_is_slow(signs, health):
    assert third(Probe(url(3), silent_from=CONFIRMED, **signs)).health == health


def test_a_silent_leader_is_alive_while_its_followers_pass_reads():
    followers = [answer(number, leader=0xA3) for number in (1, 2)]
    etcd = assemble([*followers, Probe(url(3), silent_from=CONFIRMED)])
    assert (etcd.leader, etcd.members[2].health) == (0xA3, "slow")


def test_a_read_that_passes_shows_that_no_majority_is_dead():
    silent = [Probe(url(number), silent_from=("", "10.0.0.1")) for number in (2, 3)]
    assert [m.health for m in assemble([answer(1), *silent]).members] == ["healthy", "slow", "slow"]


@pytest.mark.parametrize(("revision", "rivals"), [(900, [(("10.0.0.2",), True)]), (200, [])])
def test_an_unlisted_member_is_a_rival_only_if_it_has_seen_more_writes(revision, rivals):
    alone = answer(1, members=MEMBERS[:1], revision=200)
    etcd = assemble([alone, answer(2, read=False, leader=0, revision=revision)])
    assert [(rival.addresses, etcd.may_have_replaced(rival)) for rival in etcd.rivals] == rivals


def test_a_survivor_without_a_leader_confirms_the_workstations_silence():
    silent = [Probe(url(number), silent_from=("",)) for number in (2, 3)]
    etcd = assemble([answer(1, read=False, leader=0), *silent])
    assert [member.health for member in etcd.members] == ["unhealthy", "unreachable", "unreachable"]
    assert (etcd.is_available, etcd.leader) == (False, None)


@pytest.mark.parametrize(("committed_ahead", "health"), [(1000, "healthy"), (1001, "unhealthy")])
def test_a_learner_is_judged_by_its_lag(committed_ahead, health):
    members = (*MEMBERS[:2], world.member("cp3", {"learner": True}))
    learner = answer(3, members=None, applied=100 - committed_ahead, is_learner=True)
    judged = assemble([answer(1, members=members), answer(2, members=members), learner]).members[2]
    assert (judged.health, judged.lag) == (health, committed_ahead)


def test_a_stale_local_list_is_no_rival_and_a_linearizable_one_is():
    stale, forced = (
        answer(3, read=read, members=MEMBERS[2:], leader=0xA3) for read in (False, True)
    )
    assert assemble([stale, answer(1), answer(2)]).rivals == ()
    etcd = assemble([forced, answer(1), answer(2)])
    assert [(rival.addresses, rival.has_quorum) for rival in etcd.rivals] == [(("10.0.0.3",), True)]
    assert (etcd.leader, etcd.members[2].health) == (0xA1, "unreachable")


def test_alarms_are_read_from_any_members_errors():
    errors = ("etcdserver: no leader", "memberID:162 alarm:NOSPACE ", "alarm:CORRUPT")
    etcd = assemble([answer(1, errors=errors), answer(2, errors=errors)])
    assert etcd.alarms == (Alarm(0, "CORRUPT"), Alarm(0xA2, "NOSPACE"))


def test_with_no_list_there_is_no_picture():
    assert assemble([Probe(url(1), silent_from=("",))]) is None


@pytest.mark.parametrize(
    ("last", "is_agreed"),
    [
        ([answer(3)], True),
        ([], False),
        ([answer(2)], False),
        ([answer(3), answer(3)], False),
        ([answer(3, leader=0xA3)], False),
        ([answer(3, leader=0)], False),
        ([answer(3, cluster=2)], False),
        ([answer(3, member_id=0xEE)], False),
        ([answer(3, errors=("alarm:NOSPACE",))], False),
        ([Probe(url(3))], False),
    ],
)
def test_one_list_stands_for_all_only_if_all_follow_one_leader(last, is_agreed):
    assert are_of_one_mind([answer(1), answer(2), *last]) == is_agreed


def test_a_slow_member_is_not_taken_for_a_returned_old_one_that_fails_its_read_too():
    old = answer(7, read=False, revision=900)
    etcd = assemble([answer(1), answer(2), answer(3, read=False), old])
    assert etcd.members[2].health == "slow"
    assert [rival.addresses for rival in etcd.rivals] == [("10.0.0.7",)]
