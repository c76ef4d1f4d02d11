"""alarm disarm, and the part of a change that leads out of CORRUPT."""

import contextlib
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from kubectl_etcd.core import advice, alarms
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure, Interrupted
from kubectl_etcd.core.guards import judge_by
from kubectl_etcd.core.guards.upkeep import CURE_GUARDS, DISARM_GUARDS, AlarmCase
from kubectl_etcd.core.intent import Departure, Request, Swap
from kubectl_etcd.core.members import CORRUPT, NOSPACE, Alarm, Member
from kubectl_etcd.core.plan import Action, Plan, Step
from kubectl_etcd.core.probes import Digest
from kubectl_etcd.core.rescue.scene import MemberHost
from kubectl_etcd.core.snapshots import snapshot_bytes
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.core.words import command
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.host import Host, ProvenHost
from kubectl_etcd.kubeadm import member_host, snapshots
from kubectl_etcd.operations import digests, host_locks, store
from kubectl_etcd.operations.consent import DRY_RUN, first_look, seek_consent
from kubectl_etcd.operations.options import Access, Conduct
from kubectl_etcd.operations.reporter import Proposal, Reporter
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.sequence import Performers, perform_all, stopped
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.steps import leadership, membership
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.operations.upkeep import foresight
from kubectl_etcd.support.threads import each

# A member raises NOSPACE just after it has applied the write that did not fit.
RELAPSE_SECONDS = 0.5
API_RETURN_SECONDS = 60


def disarm(access: Access, conduct: Conduct, reporter: Reporter) -> str:
    words = ("alarm", "disarm", *conduct.words)
    with Session(access, for_change=True) as session:
        cluster = first_look(session, reporter)
        if not cluster.etcd.alarms:
            return "Nothing to do: no alarm is raised."
        run = Run.unrecorded(session, Surveyor(session), reporter, conduct, cluster, *words)

        def propose() -> Proposal:
            plan = Plan((alarms.disarming(run.cluster, cluster.etcd.alarms),))
            case = AlarmCase(run.survey, run.intent, plan, _digests(run))
            return Proposal(plan, judge_by(DISARM_GUARDS, case, conduct.accepted), ())

        if not seek_consent(session, reporter, conduct, propose(), "Disarm it in"):
            return DRY_RUN
        perform: Performers = {Action.DISARM: lambda _: disarm_and_see(run, cluster.etcd.alarms)}
        _under_the_lock(run, propose, perform)
        return "No alarm is raised, and etcd takes writes again."


def disarm_and_see(run: Run, raised: Collection[Alarm]) -> None:
    survivors = run.survivors
    run.check_lock()
    survivors.any(lambda client: client.disarm(raised))
    if any(alarm not in raised for alarm in run.cluster.etcd.alarms):
        return  # the other alarm stands in the way of any write
    failure = None
    try:
        store.try_a_write(survivors)
    except EtcdError as error:
        failure = error
    time.sleep(RELAPSE_SECONDS)
    cluster = run.session.observe()
    cluster = (cluster.of_events if run.is_events else None) or cluster
    if cluster.etcd.raised(NOSPACE):
        largest = max(cluster.etcd.members, key=lambda member: member.db_size or 0)
        raise Failure(
            f"NOSPACE is back: {cluster.name_of(largest)}'s database has "
            f"{advice.fullness(cluster, largest)}. Delete objects, which still works, and run "
            f"`{advice.SHRINK}`; or raise --quota-backend-bytes for each member."
        )
    if failure or cluster.etcd.alarms:
        raise Failure(f"The alarm was disarmed, but {failure or 'an alarm is raised again'}.")


def cure(
    session: Session, conduct: Conduct, reporter: Reporter, cluster: Cluster, request: Request
) -> Request | None:
    """Removes the target's member and disarms CORRUPT. Returns the rest, or None in a dry run."""
    target = alarms.patient_of(cluster, request)
    assert target is not None
    member = alarms.member_named(cluster, target)
    run = Run.unrecorded(session, Surveyor(session), reporter, conduct, cluster, *request.words)
    if member:
        seat = cluster.seat_of(member)
        leaving = Swap(Departure(seat.name, seat.address, "", member.id))
        run.intent = replace(run.intent, swaps=(leaving,))
    keeper = _snapshot_keeper(run, member) if member and conduct.snapshot else None

    def propose() -> Proposal:
        now = run.cluster.etcd.member(member.id) if member else None
        plan = alarms.plan_cure(run.cluster, now, keeper and keeper[0], snapshot=conduct.snapshot)
        case = AlarmCase(run.survey, run.intent, plan, _digests(run), now)
        return Proposal(plan, judge_by(CURE_GUARDS, case, conduct.accepted), ())

    def save(_: Step) -> None:
        assert keeper is not None
        source, found, host = keeper
        assert found.own is not None
        path = snapshots.save(host, found.own, source.client_urls[0], cluster.now, conduct.timeout)
        reporter.note(f"saved and verified {found.name}:{path}")

    def remove(_: Step) -> None:
        assert member is not None
        membership.confirm_as_judged(run, but=member)
        membership.remove(run, member)

    def finish(_: Step) -> None:
        run.survey = Survey(session.observe())
        disarm_and_see(run, cluster.etcd.raised(CORRUPT))

    if not refusals((proposal := propose()).verdicts):
        rest = _renamed(request, target, cluster, run.intent.departures)
        proposal = foresight.with_the_rest(
            run, proposal, member, rest if cluster.config else request
        )
    if not seek_consent(session, reporter, conduct, proposal, "Do that in"):
        return None
    perform: Performers = {
        Action.SNAPSHOT: save,
        Action.MOVE_LEADER: partial(leadership.move_leader, run),
        Action.REMOVE_MEMBER: remove,
        Action.DISARM: finish,
    }
    _under_the_lock(run, propose, perform)
    try:
        return _renamed(request, target, _wait_for_the_api(run), run.intent.departures)
    except (Exception, Interrupted) as error:
        words = _renamed(request, target, cluster, run.intent.departures).words
        again = f"To continue:\n  {command(*words, *conduct.flags)}"
        raise stopped(error, proposal.plan.steps, (), again) from error


def _under_the_lock(run: Run, propose: Callable[[], Proposal], perform: Performers) -> None:
    words, raised = run.intent.words, run.cluster.etcd.alarms
    session, reporter = run.session, run.reporter
    with host_locks.wherever_possible(session, run.cluster, words, reporter) as run.lock:
        run.survey = Survey(session.observe())
        if run.cluster.etcd.alarms != raised:
            raise Refused.by(
                "locked", "the alarms changed after the plan was made. Run this again."
            )
        if refusals((proposal := propose()).verdicts):
            raise Refused(proposal.verdicts)
        perform_all(reporter, proposal.plan.steps, perform, command(*words, *run.conduct.flags))


def _digests(run: Run) -> dict[int, Digest]:
    """No write lands under CORRUPT, so members differ if their latest revisions do."""
    etcd = run.cluster.etcd

    def digest(member: Member) -> Digest | None:
        with contextlib.suppress(EtcdError):
            return run.survivors.through(member.id, lambda c: c.digest(0), digests.SECONDS)
        return None

    voters = [voter for voter in etcd.voters if voter.is_healthy_voter and etcd.raised(CORRUPT)]
    found = zip(voters, each(digest, voters), strict=True)
    return {voter.id: own for voter, own in found if own}


def _snapshot_keeper(run: Run, leaving: Member) -> tuple[Member, MemberHost, Host] | None:
    connector, cluster = run.session.connector, run.cluster
    for seat in (s for s in cluster.seats if s.is_healthy_voter and s.member != leaving):
        with contextlib.suppress(Failure):
            if connector and seat.member:
                way = connector.of_node(seat.name, seat.address)
                found = member_host.examine(way, seat.address)
                has_room = found.state_free_bytes >= snapshot_bytes(run.survey)
                if found.own and found.runs(seat.member) and has_room:
                    return seat.member, found, ProvenHost(way, found.machine_id, found.held_address)
    return None


def _wait_for_the_api(run: Run) -> Cluster:
    deadline = time.monotonic() + API_RETURN_SECONDS
    while True:
        cluster = run.session.observe()
        is_back = cluster.config and any(seat.serves_api for seat in cluster.seats)
        if is_back or not run.session.maybe_api or time.monotonic() > deadline:
            return cluster
        run.reporter.note("waiting for the API to serve again")
        time.sleep(1)


def _renamed(
    request: Request, target: str, cluster: Cluster, olds: Collection[Departure]
) -> Request:
    """A member's ID and name mean nothing once it is removed."""
    seats = (seat for seat in cluster.seats for old in olds if old.address in seat.all_addresses)
    name = next((seat.name for seat in seats), next((old.address for old in olds), target))
    words = tuple(name if word == target else word for word in request.words)
    return replace(request, words=words, wishes=(replace(request.wishes[0], target=name),))
