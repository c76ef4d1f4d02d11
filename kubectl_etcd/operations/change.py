"""add, remove and replace: plan, judge, ask, and then one step at a time."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from kubectl_etcd.core.alarms import patient_of
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import BadInput, Failure, Interrupted
from kubectl_etcd.core.external.inventory_drift import inventory_change
from kubectl_etcd.core.hosts import HostFacts, HostFailure
from kubectl_etcd.core.intent import Departure, Intent, Request, Swap
from kubectl_etcd.core.plan import UNOBSERVABLE, Action, Plan, Step
from kubectl_etcd.core.settings.declining import declined
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.core.words import command, counted, listed
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.connector import check_destination
from kubectl_etcd.hosts.host import Unreachable
from kubectl_etcd.kube import permissions
from kubectl_etcd.kube.api import ApiDown
from kubectl_etcd.operations import lock, store
from kubectl_etcd.operations.consent import DRY_RUN, first_look, seek_consent
from kubectl_etcd.operations.external import members, servers
from kubectl_etcd.operations.external import nodes as external_nodes
from kubectl_etcd.operations.intents import intent_for
from kubectl_etcd.operations.joining import join, preflight
from kubectl_etcd.operations.options import Access, Conduct
from kubectl_etcd.operations.reporter import Reporter
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.sequence import stopped
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.steps import (
    balancer,
    erase,
    hook,
    keep_settings,
    leadership,
    leave,
    membership,
    snapshot,
)
from kubectl_etcd.operations.steps.membership import TryAgain
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.operations.upkeep.alarms import cure

PERFORM: dict[Action, Callable[[Run, Step], None]] = {
    Action.SNAPSHOT: snapshot.save,
    Action.PREFLIGHT: preflight.of_all,
    Action.JOIN: join.join,
    Action.HOOK_JOINED: hook.joined,
    Action.HOOK_RETIRING: hook.retiring,
    Action.DRAIN: leave.drain,
    Action.MOVE_LEADER: leadership.move_leader,
    Action.STOP: leave.stop,
    Action.REMOVE_MEMBER: membership.remove_member,
    Action.ERASE: erase.erase,
    Action.DELETE_NODE: leave.delete_node,
}
PERFORM_EXTERNAL = PERFORM | {
    Action.JOIN: members.join,
    Action.JOIN_NODE: external_nodes.join,
    Action.REPOINT_SERVERS: servers.repoint,
    Action.ERASE: external_nodes.erase,
    Action.UNINSTALL: members.uninstall,
}
# These leave the cluster as it was, so there is nothing yet to continue or to drop.
HARMLESS = (Action.PREFLIGHT, Action.SNAPSHOT)
MOST_TRIES = 8
FIRST_SETTLE_SECONDS, COMING_UP_SECONDS = 3, 60


def change(access: Access, conduct: Conduct, request: Request, reporter: Reporter) -> str:
    """Returns the closing sentence."""
    for host in filter(None, (wish.host for wish in request.wishes)):
        check_destination(host)
    with Session(access, for_change=True) as session:
        cluster = first_look(session, reporter)
        if not patient_of(cluster, request):
            return _change(session, conduct, reporter, cluster, request)
        if not (rest := cure(session, conduct, reporter, cluster, request)):
            return DRY_RUN
        try:
            return _change(session, conduct, reporter, session.observe(), rest)
        except (Refused, BadInput) as error:  # their exit codes promise that nothing was changed
            again = command(*rest.words, *conduct.flags)
            lead = "CORRUPT is disarmed, and the node is out of etcd."
            raise Failure(f"{error}\n\n{lead} To continue:\n  {again}") from error


def _change(
    session: Session, conduct: Conduct, reporter: Reporter, cluster: Cluster, request: Request
) -> str:
    if request.role and cluster.is_stacked:
        raise BadInput("--role is for external etcd. A stacked node has both roles, or neither.")
    surveyor = Surveyor(session, pods=not cluster.is_external, dry_run=conduct.dry_run)
    intent = intent_for(request, cluster, session, surveyor)
    if intent.finished_at:
        return _already_finished(intent)
    is_recorded, intent = intent in cluster.operations, declined(intent, conduct.without_settings)
    run = Run(session, surveyor, reporter, conduct, intent, Survey(cluster), tries_links=True)
    if is_recorded:
        _resume(run)
    strays = {old.address for old in intent.departures if old.is_stray} - session.suspects
    session.suspects |= strays
    run.look(None if strays else cluster)
    _let_a_join_come_up(run)
    run.agreed = proposal = run.proposal()
    if intent.is_external and not (
        proposal.plan.steps or run.is_recorded or refusals(proposal.verdicts)
    ):
        return "Nothing to do: the cluster is as this would leave it."
    if cluster.config:
        permissions.require(session.api, (step.action for step in proposal.plan.steps))
    if not seek_consent(session, reporter, conduct, proposal, _question(intent)):
        return DRY_RUN
    with lock.held(session, intent.words, intent.node_names) as run.lock:
        return _execute(run, command(*request.words, *conduct.flags))


def _resume(run: Run) -> None:
    intent, run.is_recorded = run.intent, True
    began = f"{intent.started_by} began at {intent.started_at:%H:%M} UTC"
    run.reporter.note(f"Continuing what {began}.")
    if "--hook" in intent.words and not run.conduct.hook:
        run.reporter.warn("it began with --hook, and no hook runs unless that is given again.")


def _let_a_join_come_up(run: Run) -> None:
    """kubeadm goes on alone, and may have promoted a member that does not serve just yet."""
    deadline = time.monotonic() + COMING_UP_SECONDS

    def is_coming_up(swap: Swap) -> bool:
        facts = run.survey.report_on_newcomer(swap)
        member = run.intent.newcomer(swap.new, run.cluster.etcd) if swap.new else None
        is_ill = member and member.trouble and not member.is_learner
        return bool(is_ill and isinstance(facts, HostFacts) and facts.runs_job)

    while any(map(is_coming_up, run.intent.swaps)) and time.monotonic() < deadline:
        run.reporter.note("The new member is starting.")
        time.sleep(1)
        run.look()


def _already_finished(intent: Intent) -> str:
    text = f"`{command(*intent.words)}` was finished at {intent.finished_at:%Y-%m-%d %H:%M} UTC."
    if any(swap.in_place for swap in intent.swaps):
        text += " To rebuild the node once more, name it by its new member ID."
    if unerased := [old.name for old in intent.departures if old.is_unerased]:
        text += f" {listed(unerased)} could not be erased then."
    return f"Nothing to do: {text}"


def _question(intent: Intent) -> str:
    def named(name: str, address: str) -> str:
        return f"{name} ({address})" if address and address != name else name

    olds = listed(named(old.name, old.address) for old in intent.departures)
    news = listed(
        named(new.label, new.address) if new.host else "a new node" for new in intent.arrivals
    )
    if all(swap.in_place for swap in intent.swaps):
        return f"Erase and rebuild {olds} in"
    if olds and news:
        return f"Replace {olds} with {news} in"
    return f"Remove {olds} from" if olds else f"Add {news} to"


def _execute(run: Run, again: str) -> str:
    ahead = _confirm_under_the_lock(run).steps
    finished: list[Step] = []
    try:
        tries: dict[tuple[Action, int], int] = {}
        while ahead:
            step = ahead[0]
            tries[step.key] = tries.get(step.key, 0) + 1
            if _perform(
                run, step, len(finished), len(ahead), is_last_try=tries[step.key] >= MOST_TRIES
            ):
                finished.append(step)
                ahead = ahead[1:]
            run.go_on_with(proposal := run.approved())
            ahead = proposal.plan.steps
        return _conclude(run)
    except (Exception, Interrupted) as error:
        if isinstance(error, Refused) and not finished and not run.is_recorded:
            raise
        raise stopped(error, tuple(finished), ahead, _way_on(run, again)) from error


def _confirm_under_the_lock(run: Run) -> Plan:
    """The prompt is not under the lock, so another run may have come and gone during it."""
    assert run.agreed is not None
    known = {member.id for member in run.cluster.etcd.members}
    run.surveyor.look_for_workers_again()
    proposal = run.approved(settle=COMING_UP_SECONDS if run.is_recorded else FIRST_SETTLE_SECONDS)
    stored = next((i for i in run.cluster.operations if i.id == run.intent.id), None)
    if run.is_recorded:
        is_same = bool(stored and declined(stored, run.conduct.without_settings) == run.intent)
    else:
        is_same = all(m.id in known or not m.name for m in run.cluster.etcd.members)
    if not is_same or not proposal.plan.follows(run.agreed.plan):
        raise Refused.by("locked", "the cluster changed after the plan was made. Run this again.")
    run.sweep_pods()
    run.agreed = proposal
    return proposal.plan


def _perform(run: Run, step: Step, behind: int, ahead: int, *, is_last_try: bool) -> bool:
    if is_last_try:
        raise Failure(f"This step does not take effect: {step.text}.")
    run.begin(step, behind + 1, behind + ahead)
    intent = run.intent.noting_rivals(run.cluster.etcd)
    if intent != run.intent or not (run.is_recorded or step.action in HARMLESS):
        run.record(intent)
    try:
        (PERFORM_EXTERNAL if run.intent.is_external else PERFORM)[step.action](run, step)
    except (TryAgain, Unreachable, ApiDown, EtcdError) as why:
        # Every step can be repeated, and the next look tells a blip from a death.
        run.reporter.note(f"looking again: {why}")
        time.sleep(1)
        return False
    if step.action in UNOBSERVABLE:
        run.done.add(step.key)
    run.reporter.end(step)
    return True


def _conclude(run: Run) -> str:
    balancer.warn_of_unseen(run)
    erasures = (Action.ERASE, Action.UNINSTALL)
    erased = [run.intent.swaps[index].old for action, index in run.done if action in erasures]

    def noted(old: Departure) -> Departure:
        is_unseen = isinstance(run.survey.report(old.address), HostFailure)
        had_data = bool(old.member_name or old.was_rival)
        return replace(old, is_unerased=is_unseen and had_data and old not in erased)

    run.record(run.intent.with_departures(noted).finished(datetime.now(UTC)))
    store.prune(run.session.survivors, run.cluster)
    intent, now = run.intent, run.cluster.quorum
    olds, news = listed(o.name for o in intent.departures), listed(n.name for n in intent.arrivals)
    if all(swap.in_place for swap in intent.swaps):
        what = f"Rebuilt {olds}"
    elif olds and news:
        what = f"Replaced {olds} with {news}"
    else:
        what = f"Removed {olds}" if olds else f"Added {news}"
    health = f"{now.healthy} of {counted(now.voters, 'voter')} healthy"
    margin = f"the cluster survives {counted(now.fault_tolerance, 'failure')}"
    more = keep_settings.whereabouts(run) + inventory_change(run.survey, intent)
    return f"{what}. {health}; {margin}.{more}"


def _way_on(run: Run, again: str) -> str:
    if not run.is_recorded:
        return f"The cluster is as it was. To try again:\n  {again}"
    drop = command("abort", *run.conduct.flags)
    return f"To continue:\n  {again}\nTo drop the operation:\n  {drop}"
