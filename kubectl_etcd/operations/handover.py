"""move-leader."""

from kubectl_etcd.core import pinning, targets
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.guards import judge_by
from kubectl_etcd.core.guards.case import Case
from kubectl_etcd.core.intent import Request
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.planner import plan_handover
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.topology import topology
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.operations import lock
from kubectl_etcd.operations.consent import DRY_RUN, first_look, seek_consent
from kubectl_etcd.operations.history import operator
from kubectl_etcd.operations.options import Access, Conduct
from kubectl_etcd.operations.reporter import Proposal, Reporter
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.steps import leadership
from kubectl_etcd.operations.surveyor import Surveyor


def move_leader(access: Access, conduct: Conduct, target: str | None, reporter: Reporter) -> str:
    words = ("move-leader", *filter(None, [target]))
    with Session(access, for_change=True) as session:
        cluster = first_look(session, reporter)
        heir = targets.heir(cluster, target)
        name = cluster.name_of(heir)
        if heir.id == cluster.etcd.leader:
            return f"Nothing to do: {name} leads already."
        intent = pinning.pin(Survey(cluster), Request(words, ()), "", operator())

        def propose(seen: Cluster, member: Member) -> Proposal:
            survey = Survey(seen)
            plan = plan_handover(survey, member)
            guards = topology(is_external=intent.is_external).guards
            return Proposal(
                plan, judge_by(guards, Case(survey, intent, plan), conduct.accepted), ()
            )

        if not seek_consent(
            session, reporter, conduct, propose(cluster, heir), f"Make {name} the leader of"
        ):
            return DRY_RUN
        with lock.held(session, words) as held:
            # Hosts first: one that is silent takes seconds, and the verdicts must be fresh.
            surveyor = Surveyor(session)
            hosts = surveyor.survey(cluster).hosts
            cluster = session.observe()
            survey = Survey(cluster, hosts)
            proposal = propose(cluster, targets.heir(cluster, heir.hex_id))
            if refusals(proposal.verdicts):
                raise Refused(proposal.verdicts)
            step = proposal.plan.steps[0]
            reporter.begin(step, 1, 1)
            run = Run(session, surveyor, reporter, conduct, intent, survey, held)
            leadership.move_leader(run, step)
            reporter.end(step)
        return f"{name} leads now."
