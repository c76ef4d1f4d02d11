"""Judges the rest of a change before the way out of CORRUPT removes a member for it."""

from collections.abc import Iterator
from dataclasses import replace

from kubectl_etcd.core import alarms
from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.intent import Request
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.settings.declining import declined
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.verdicts import Objection, Outcome, Refused, Verdict, refusals
from kubectl_etcd.core.words import command
from kubectl_etcd.kube import permissions
from kubectl_etcd.operations.intents import intent_for
from kubectl_etcd.operations.reporter import Proposal
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.surveyor import Surveyor

UNSEEN = (
    "the API cannot be read under this alarm, so Nodes, workloads and the fitness of hosts are "
    "judged only after the member is removed."
)


def with_the_rest(cure: Run, first: Proposal, member: Member | None, rest: Request) -> Proposal:
    """The first plan, with what the guards say of the second. Raises if they refuse."""
    session, cluster = cure.session, alarms.once_cured(cure.cluster, member)
    if rest.role and cluster.is_stacked:
        raise BadInput("--role is for external etcd. A stacked node has both roles, or neither.")
    if not member and not cluster.config:
        return first  # nobody is removed
    # No pod can be made while etcd takes no writes, which is how a dry run looks at hosts too.
    surveyor = Surveyor(session, pods=not cluster.is_external, dry_run=True)
    intent = intent_for(rest, cluster, session, surveyor)
    intent = declined(intent, cure.conduct.without_settings if cluster.config else ())
    run = Run(session, surveyor, cure.reporter, cure.conduct, intent, Survey(cluster))
    run.tries_links = bool(cluster.config)
    run.look(cluster)
    second = run.proposal()
    verdicts = list(second.verdicts)
    if not cluster.config:
        verdicts = [v for v in verdicts if v.guard != "api-unavailable"]
        verdicts += _of_new_hosts(run, rest)
    if refused := refusals(verdicts):
        if member and any(wish.joins for wish in rest.wishes):
            alone = command("remove", cure.cluster.target_for(member), *cure.conduct.flags)
            cure.reporter.warn(f"if that cannot be done under CORRUPT, begin with `{alone}`.")
        raise Refused(refused)
    if cluster.config:
        permissions.require(session.api, (step.action for step in second.plan.steps))
    return first if cluster.config else replace(first, cautions=(*first.cautions, UNSEEN))


def _of_new_hosts(run: Run, rest: Request) -> Iterator[Verdict]:
    connector = run.session.connector
    for host in filter(None, (wish.host for wish in rest.wishes)):
        try:
            if connector:
                connector.named(host)
        except Failure as error:
            objection = Objection(f"{host} cannot be joined: {error}\nMend that, or name another.")
            yield Verdict("host-access", Outcome.REFUSED, (objection,))
