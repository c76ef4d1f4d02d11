"""Control-plane nodes that have no member of kubeadm's."""

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.nodes import CONTROL_PLANE_LABEL, Node
from kubectl_etcd.core.undoing import reason_to_spare
from kubectl_etcd.engine.control import TryAgain
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import nodes
from kubectl_etcd.node import reset
from kubectl_etcd.steps.join import by_plugin
from kubectl_etcd.steps.join.newcomer import Newcomer
from kubectl_etcd.steps.join.preflight import cause_of
from kubectl_etcd.steps.join.step import complete


def join(new: Newcomer, *, was_tried: bool) -> None:
    if not (reached := new.host()):
        raise TryAgain(f"{new.label} cannot be reached.")
    host, facts = reached
    if facts.runs_job:
        new.control.follow(host, "an earlier join or reset")
        raise TryAgain("an earlier job on the host has ended.")
    by_plugin.begin(new, host, facts)
    if not has_joined(new):
        if facts.node_leftovers:
            new.control.note(f"erasing what an earlier installation left on {new.label}")
            _erase(new, host, facts)
            raise TryAgain("the host was erased.")
        by_plugin.bring_files(new, host, facts)
        token = new.issue_token()
        if unfit := by_plugin.objection_to(new, host, facts, token, was_tried=was_tried):
            undo(new)
            raise Failure(f"{unfit}\nThat join was undone.")
        new.start_kubeadm(host, facts, token)
        if (state := new.control.follow(host, "kubeadm join")).code != 0:
            undo(new)
            cause = cause_of(state)
            raise Failure(f"kubeadm join failed on {new.label}:\n{cause}\nThat join was undone.")

    def serving() -> Node | None:
        cp_nodes = new.observer.cluster_now().cp_nodes
        return next((s.node for s in cp_nodes if s.serves_api and s.name == new.arrival.name), None)

    complete(new, new.control.wait(f"{new.label}'s API server", serving, pause=1))


def has_joined(new: Newcomer) -> bool:
    """The label is the last thing that a join does."""
    return any(CONTROL_PLANE_LABEL in node.labels for node in _own_nodes(new))


def undo(new: Newcomer) -> None:
    new.revoke_credentials()
    if reached := new.host():
        jobs.stop(reached[0])
    new.observer.look_for_workers_again()
    new.observer.look()
    if not (reached := new.host()):
        return
    if spared := reason_to_spare(new.observer.seen, new.intent, new.arrival, reached[1].as_node):
        new.control.warn(f"{new.label} is left alone, since {spared}.")
        return
    if reached[1].node_leftovers:
        _erase(new, *reached)
    reset.take_back_files(reached[0])


def _own_nodes(new: Newcomer) -> list[Node]:
    found = nodes.named(new.api, [new.arrival.name])
    return [node for node in found if node.machine_id == new.arrival.machine_id]


def _erase(new: Newcomer, host: Host, facts: HostFacts) -> None:
    new.eraser.wipe(host, facts, "", keep_addons=True)
    for node in _own_nodes(new):
        new.eraser.delete_node(node)
