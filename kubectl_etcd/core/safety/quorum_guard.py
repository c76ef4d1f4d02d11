"""The one guard on quorum. `judge` applies it to every plan for a running cluster."""

from kubectl_etcd.core import advice
from kubectl_etcd.core.model.members import NOSPACE
from kubectl_etcd.core.safety.case import Case, Remarks, on_events, on_main
from kubectl_etcd.core.words import listed


def quorum(case: Case) -> Remarks:
    yield from on_main(_of_one_cluster)(case)
    if any(step.is_events for step in case.plan.steps):
        yield from events_quorum(case)


def events_quorum(case: Case) -> Remarks:
    """For a command that needs the events cluster to have one, even with no step there."""
    return on_events(_of_one_cluster)(case)


def _of_one_cluster(case: Case) -> Remarks:
    cluster = case.cluster
    if not cluster.quorum.holds:
        yield advice.without_quorum(cluster)
        return
    unhealthy = [m for m in cluster.etcd.voters if m.trouble and not case.intent.is_leaving(m)]
    # With one or two voters, all healthy, or with one that NOSPACE keeps from being replaced,
    # no other order would spare the cluster a stall. The plan warns of it.
    may_stall = not unhealthy or cluster.etcd.raised(NOSPACE)
    for step in case.plan.steps:
        least = step.after.quorum if may_stall else step.meanwhile
        if least.voters and not least.holds:
            yield advice.fix_first(
                f"without {listed((*step.removes, *step.stalls))}, {least.healthy} of "
                f"{least.voters} voters would be healthy, and {least.needed} are needed.",
                cluster,
                unhealthy,
            )
            return
