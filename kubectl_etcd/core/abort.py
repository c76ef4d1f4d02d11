"""What dropping an unfinished operation takes. It never removes a voter."""

from collections.abc import Iterator

from kubectl_etcd.core import advice
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.hosts import HostFacts, sign_of_another_cluster
from kubectl_etcd.core.intent import Arrival, Departure, Intent, Stage
from kubectl_etcd.core.plan import Action, Plan, standing_step
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.verdicts import Objection, Verdict, verdicts_from
from kubectl_etcd.core.words import command


def plan_abort(survey: Survey, intent: Intent) -> Plan:
    steps = (standing_step(survey.cluster, *undoing) for undoing in _undoings(survey, intent))
    return Plan(tuple(steps), f"`{command(*intent.words)}` is unfinished.")


def _undoings(survey: Survey, intent: Intent) -> Iterator[tuple[Action, str, int]]:
    etcd = survey.cluster.etcd
    # On another etcd, such as a restored one, the record's IDs mean nothing.
    for index, swap in enumerate(intent.swaps if intent.cluster_id == etcd.cluster_id else ()):
        if swap.new and swap.new.stage is Stage.STARTED:
            member = intent.newcomer(swap.new, etcd)
            if member and not member.is_learner and not intent.is_external:
                yield Action.JOIN, f"Finish joining {swap.new.label}, which votes already", index
            else:
                yield Action.UNDO_JOIN, f"Undo the join of {swap.new.label}", index
        if not swap.old:
            continue
        # An external control plane's Node does without a member.
        node = survey.cluster.node(swap.old.node_uid)
        if node if intent.is_external else etcd.member(swap.old.member_id):
            yield Action.RESTART, f"Restart and uncordon {swap.old.name}", index
    yield Action.FORGET, "Delete the operation's record", 0


def reason_to_spare(survey: Survey, intent: Intent, new: Arrival, facts: HostFacts) -> str | None:
    """Days may pass before an abort, and the host may have been put to another use."""
    cluster = survey.cluster
    if sign := sign_of_another_cluster(facts, cluster.own_pins):
        return sign
    has_stacked_member = not intent.is_external and intent.newcomer(new, cluster.etcd)
    for node in () if has_stacked_member else cluster.nodes:
        if node.ready and not node.is_control_plane and {*node.addresses} & {*facts.addresses}:
            return f"it is the Ready Node {node.name} now"
    return None


def left_behind(survey: Survey, intent: Intent) -> Iterator[str]:
    cluster = survey.cluster
    for old in intent.departures:
        if old.member_id and not cluster.etcd.member(old.member_id) and cluster.node(old.node_uid):
            yield f"{old.name}'s member is gone already. To finish: {command('remove', old.name)}"


def judge_abort(survey: Survey) -> tuple[Verdict, ...]:
    cluster = survey.cluster
    objections: dict[str, Objection | None] = {
        "split-brain": advice.about_wrong_etcd(cluster),
        "quorum": None if cluster.quorum.holds else advice.without_quorum(cluster),
        "locked": advice.about_lock(cluster.lock_holder) if cluster.lock_holder else None,
        "api-unavailable": None if cluster.config else advice.without_api(cluster),
    }
    return verdicts_from(objections)


def is_untouched(cluster: Cluster, intent: Intent) -> bool:
    """Whether all that is to leave is still there, and nothing has come."""

    def is_whole(old: Departure) -> bool:
        has_member = not old.member_id or cluster.etcd.member(old.member_id)
        has_node = not old.node_uid or cluster.node(old.node_uid)
        return bool(has_member and has_node and not old.is_stray)

    is_planned = all(new.stage is Stage.PLANNED for new in intent.arrivals)
    return is_planned and all(map(is_whole, intent.departures))
