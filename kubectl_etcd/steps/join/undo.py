"""Taking back a join that has not made a voter."""

from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.undoing import is_untouched, reason_to_spare
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import nodes
from kubectl_etcd.node import reset
from kubectl_etcd.steps.join.newcomer import Newcomer


def undo(new: Newcomer) -> bool:
    """False if it has made a voter."""
    if new.votes():
        return False
    if reached := new.host():
        jobs.stop(reached[0])  # first, or kubeadm could promote the learner under our hands
    new.revoke_credentials()
    new.observer.look_for_workers_again()
    new.observer.look()
    if (member := new.member()) and not member.is_learner:
        return False
    reached = new.host()
    spared = reached and reason_to_spare(new.observer.seen, new.intent, new.arrival, reached[1])
    if member:
        new.members.remove(member)
    if spared:
        new.control.warn(f"{new.label} is left alone, since {spared}.")
    elif reached:
        if reached[1].leftovers:
            erase(new, *reached)
        reset.take_back_files(reached[0])
    elif where := new.arrival.host or (member and member.addresses[0]):
        new.control.warn(
            f"{where} was not reset. Run `kubeadm reset` there before it is used again."
        )
    new.save(Stage.PLANNED)
    return True


def forget_if_untouched(new: Newcomer) -> None:
    """With its first join undone, an operation has left nothing to continue or to drop."""
    if is_untouched(new.observer.cluster, new.intent):
        new.record.drop(new.control.lock)


def erase(new: Newcomer, host: Host, facts: HostFacts) -> None:
    arrival, member = new.arrival, new.member()
    # A member that has run cannot start again from an empty folder.
    if member and member.is_learner and member.name:
        new.members.remove(member)
    new.eraser.wipe(host, facts, arrival.data_dir(new.observer.config), keep_addons=True)
    for node in nodes.named(new.api, [arrival.name]):
        if node.machine_id == arrival.machine_id and arrival.address in node.addresses:
            new.eraser.delete_node(node)
