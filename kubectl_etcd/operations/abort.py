"""abort."""

from dataclasses import replace

from kubectl_etcd.core.abort import judge_abort, left_behind, plan_abort
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.hosts import HostFailure
from kubectl_etcd.core.intent import Departure, Role
from kubectl_etcd.core.nodes import RESTART_BY_HAND
from kubectl_etcd.core.plan import Action, Step
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.core.words import command
from kubectl_etcd.kube import nodes
from kubectl_etcd.kubeadm import static_pods
from kubectl_etcd.operations import lock
from kubectl_etcd.operations.consent import DRY_RUN, first_look, seek_consent
from kubectl_etcd.operations.external import members
from kubectl_etcd.operations.external import nodes as external_nodes
from kubectl_etcd.operations.joining import by_plugin, join, undo
from kubectl_etcd.operations.joining.newcomer import Newcomer
from kubectl_etcd.operations.options import Access, Conduct
from kubectl_etcd.operations.reporter import Proposal, Reporter
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.sequence import Performers, perform_all
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.steps import hook
from kubectl_etcd.operations.steps.membership import TryAgain
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.support.process import TimedOut

RESTART_SECONDS = 90


def abort(access: Access, conduct: Conduct, reporter: Reporter) -> str:
    with Session(access, for_change=True) as session:
        cluster = first_look(session, reporter)
        if not cluster.unfinished:
            if refusals(verdicts := judge_abort(Survey(cluster))):
                raise Refused(verdicts)
            return "Nothing to do: no operation is unfinished."
        # A later one is the removal of a dead member that held the earlier one up.
        intent = max(cluster.unfinished, key=lambda unfinished: unfinished.started_at)
        surveyor = Surveyor(session, pods=not cluster.is_external, dry_run=conduct.dry_run)
        # What a voter lacks is no reason to keep a record that is to be dropped.
        conduct = replace(conduct, accepted=conduct.accepted | {"config-drift"})
        run = Run(session, surveyor, reporter, conduct, intent, Survey(cluster))
        if not seek_consent(
            session, reporter, conduct, _propose(run, run.look(cluster)), "Drop it in"
        ):
            return DRY_RUN
        with lock.held(session, ("abort",), intent.node_names) as run.lock:
            proposal = _propose(run, run.look())
            if refusals(proposal.verdicts):
                raise Refused(proposal.verdicts)
            if intent not in run.cluster.unfinished:
                raise Refused.by("locked", "the operation went on meanwhile. Run this again.")
            run.sweep_pods()
            _execute(run, proposal.plan.steps)
        others = " Another is still unfinished." if len(cluster.unfinished) > 1 else ""
        return f"Dropped `{command(*intent.words)}`.{others}"


def _propose(run: Run, survey: Survey) -> Proposal:
    plan, cautions = plan_abort(survey, run.intent), left_behind(survey, run.intent)
    return Proposal(plan, judge_abort(survey), tuple(cautions))


def _execute(run: Run, steps: tuple[Step, ...]) -> None:
    perform: Performers = {
        Action.JOIN: lambda step: _settle_join(run, step),
        Action.UNDO_JOIN: lambda step: _settle_join(run, step),
        Action.RESTART: lambda step: _restart(run, step),
        Action.FORGET: lambda _: run.forget(),
    }
    perform_all(run.reporter, steps, perform, command("abort", *run.conduct.flags))


def _settle_join(run: Run, step: Step) -> None:
    new = Newcomer(run, step.swap)
    if run.intent.is_external:
        _settle_external_join(new, step)
        return
    if undo.undo(new):
        return
    # A voter without its kubelet's certificate or its label would be half a node.
    run.look()
    member = run.intent.newcomer(new.arrival, run.cluster.etcd)
    if member and member.is_healthy_voter:
        try:
            by_plugin.follow_earlier_job(new)
            join.finish(new)
            return
        except (TimedOut, TryAgain) as error:
            run.reporter.warn(f"{new.label} is not fully joined: {error}")
    new.revoke_credentials()
    run.reporter.warn(f"{new.label} stays a voter. `kubectl etcd remove` retires it.")


def _settle_external_join(new: Newcomer, step: Step) -> None:
    run, roles = new.run, new.arrival.roles
    if Role.CONTROL_PLANE in roles and not external_nodes.has_joined(new):
        external_nodes.undo(new)
    sides = (True, False) if run.cluster.events else (False,)
    for is_events in sides if Role.ETCD in roles else ():
        if not members.undo(new, replace(step, is_events=is_events)) and not is_events:
            run.reporter.warn(f"{new.label} stays a voter. `kubectl etcd remove` retires it.")
    new.revoke_credentials()


def _restart(run: Run, step: Step) -> None:
    old, api = run.intent.swaps[step.swap].old, run.session.api
    assert old is not None
    node, member = run.cluster.node(old.node_uid), run.cluster.etcd.member(old.member_id)
    is_serving, is_alive = _serves(run.cluster, old), run.cluster.is_alive(old)
    if facts := run.survey.departing_host(old):
        run.persist(lambda: static_pods.restart(run.surveyor.host(old.address, facts)))
    elif not is_serving and is_alive:
        run.reporter.instruct(f"On {old.name}, as root:", RESTART_BY_HAND)
    elif not is_serving:
        report = run.survey.report(old.address)
        why = report.message if isinstance(report, HostFailure) else "it is another machine."
        run.reporter.warn(
            f"{old.name} was not restarted: {why} If it comes back stopped, run there:\n"
            f"  {RESTART_BY_HAND}"
        )
    if node and node.cordoned and not old.was_cordoned:
        nodes.set_cordon(api, node, cordoned=False)
    if node and not is_serving and (member.is_healthy_voter if member else is_alive):
        try:
            run.wait(
                "the API server", lambda: _serves(run.session.observe(), old), 1, RESTART_SECONDS
            )
        except TimedOut:  # it may be why the node was to be replaced
            run.reporter.warn(f"{old.name}'s API server is still not ready.")
    if run.conduct.hook and is_alive:
        hook.call(run, hook.JOINED, old.name, old.address)


def _serves(cluster: Cluster, old: Departure) -> bool:
    return any(seat.serves_api and old.address in seat.all_addresses for seat in cluster.seats)
