"""What dropping an unfinished operation takes. It never removes a voter."""

from collections.abc import Iterator

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Intent, Stage
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Action, Done, Key, Plan, State, Step
from kubectl_etcd.core.model.steps import NodeStep
from kubectl_etcd.core.words import command


class UndoJoin(NodeStep):
    """It finishes the join instead, if that has made a voter by then."""

    action = Action.UNDO_JOIN
    is_repeatable = False


class FinishJoin(UndoJoin):
    action = Action.JOIN

    @property
    def key(self) -> Key:
        """kubeadm goes on alone, so one may turn into the other at any moment."""
        return UndoJoin.key_for(self.index)


class Restart(NodeStep):
    action = Action.RESTART
    is_repeatable = False


class Forget(Step):
    action = Action.FORGET


def plan_abort(observation: Observation, intent: Intent, done: Done = ()) -> Plan:
    steps = tuple(_steps(observation.cluster, intent))
    return Plan(steps, f"`{command(*intent.words)}` is unfinished.").without(done)


def _steps(cluster: Cluster, intent: Intent) -> Iterator[Step]:
    etcd, now = cluster.etcd, State.of(cluster)
    # On another etcd, such as a restored one, the record's IDs mean nothing.
    for index, replacement in enumerate(
        intent.replacements if intent.cluster_id == etcd.cluster_id else ()
    ):
        if replacement.new and replacement.new.stage is Stage.STARTED:
            member = intent.newcomer(replacement.new, etcd)
            if member and not member.is_learner and not intent.is_external:
                yield FinishJoin(
                    f"Finish joining {replacement.new.label}, which votes already", now, index
                )
            else:
                yield UndoJoin(f"Undo the join of {replacement.new.label}", now, index)
        if not replacement.old:
            continue
        # An external control plane's Node does without a member.
        node = cluster.node(replacement.old.node_uid)
        if node if intent.is_external else etcd.member(replacement.old.member_id):
            yield Restart(f"Restart and uncordon {replacement.old.name}", now, index)
    yield Forget("Delete the operation's record", now)


def left_behind(observation: Observation, intent: Intent) -> Iterator[str]:
    cluster = observation.cluster
    for old in intent.departures:
        if old.member_id and not cluster.etcd.member(old.member_id) and cluster.node(old.node_uid):
            yield f"{old.name}'s member is gone already. To finish: {command('remove', old.name)}"
