"""Taking back a join that has not made a voter."""

from kubectl_etcd.core.abort import is_untouched, reason_to_spare
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Stage
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import nodes
from kubectl_etcd.kubeadm import reset
from kubectl_etcd.operations.joining.newcomer import Newcomer
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import membership
from kubectl_etcd.operations.steps.erase import wipe


def undo(new: Newcomer) -> bool:
    """False if it has made a voter."""
    run = new.run
    if new.votes():
        return False
    if reached := new.host():
        jobs.stop(reached[0])  # first, or kubeadm could promote the learner under our hands
    new.revoke_credentials()
    run.surveyor.look_for_workers_again()
    run.look()
    if (member := new.member()) and not member.is_learner:
        return False
    reached = new.host()
    spared = reached and reason_to_spare(run.survey, run.intent, new.arrival, reached[1])
    if member:
        membership.remove(run, member)
    if spared:
        run.reporter.warn(f"{new.label} is left alone, since {spared}.")
    elif reached:
        if reached[1].leftovers:
            erase(new, *reached)
        reset.take_back_files(reached[0])
    elif where := new.arrival.host or (member and member.addresses[0]):
        run.reporter.warn(
            f"{where} was not reset. Run `kubeadm reset` there before it is used again."
        )
    new.record(Stage.PLANNED)
    return True


def forget_if_untouched(run: Run) -> None:
    """With its first join undone, an operation has left nothing to continue or to drop."""
    if is_untouched(run.cluster, run.intent):
        run.forget()


def erase(new: Newcomer, host: Host, facts: HostFacts) -> None:
    run, arrival, member = new.run, new.arrival, new.member()
    # A member that has run cannot start again from an empty folder.
    if member and member.is_learner and member.name:
        membership.remove(run, member)
    wipe(run, host, facts, arrival.data_dir(run.config), keep_addons=True)
    for node in nodes.named(run.session.api, [arrival.name]):
        if node.machine_id == arrival.machine_id and arrival.address in node.addresses:
            run.surveyor.delete_node(node)
