"""Control-plane nodes that have no member of kubeadm's."""

from kubectl_etcd.core.abort import reason_to_spare
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.nodes import CONTROL_PLANE_LABEL, Node
from kubectl_etcd.core.plan import Step
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import nodes
from kubectl_etcd.kubeadm import reset
from kubectl_etcd.operations.joining import by_plugin
from kubectl_etcd.operations.joining.join import complete
from kubectl_etcd.operations.joining.newcomer import Newcomer, issue_token
from kubectl_etcd.operations.joining.preflight import cause_of
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import balancer, keep_settings, snapshot
from kubectl_etcd.operations.steps.erase import wipe
from kubectl_etcd.operations.steps.membership import TryAgain


def join(run: Run, step: Step) -> None:
    new = Newcomer(run, step.swap)
    if not (reached := new.host()):
        raise TryAgain(f"{new.label} cannot be reached.")
    host, facts = reached
    if facts.runs_job:
        run.follow(host, "an earlier join or reset")
        raise TryAgain("an earlier job on the host has ended.")
    by_plugin.begin(new, host, facts)
    if not has_joined(new):
        if facts.node_leftovers:
            run.reporter.note(f"erasing what an earlier installation left on {new.label}")
            _erase(new, host, facts)
            raise TryAgain("the host was erased.")
        by_plugin.bring_files(new, host, facts)
        token = issue_token(run)
        if unfit := by_plugin.objection_to(new, host, facts, token):
            undo(new)
            raise Failure(f"{unfit}\nThat join was undone.")
        new.start_kubeadm(host, facts, token)
        if (state := run.follow(host, "kubeadm join")).code != 0:
            undo(new)
            cause = cause_of(state)
            raise Failure(f"kubeadm join failed on {new.label}:\n{cause}\nThat join was undone.")

    def serving() -> Node | None:
        seats = run.session.observe().seats
        return next((s.node for s in seats if s.serves_api and s.name == new.arrival.name), None)

    complete(new, run.wait(f"{new.label}'s API server", serving, pause=1))


def has_joined(new: Newcomer) -> bool:
    """The label is the last thing that a join does."""
    return any(CONTROL_PLANE_LABEL in node.labels for node in _own_nodes(new))


def undo(new: Newcomer) -> None:
    new.revoke_credentials()
    if reached := new.host():
        jobs.stop(reached[0])
    run = new.run
    run.surveyor.look_for_workers_again()
    run.look()
    if not (reached := new.host()):
        return
    if spared := reason_to_spare(run.survey, run.intent, new.arrival, reached[1].as_node):
        run.reporter.warn(f"{new.label} is left alone, since {spared}.")
        return
    if reached[1].node_leftovers:
        _erase(new, *reached)
    reset.take_back_files(reached[0])


def _own_nodes(new: Newcomer) -> list[Node]:
    found = nodes.named(new.run.session.api, [new.arrival.name])
    return [node for node in found if node.machine_id == new.arrival.machine_id]


def _erase(new: Newcomer, host: Host, facts: HostFacts) -> None:
    wipe(new.run, host, facts, "", keep_addons=True)
    for node in _own_nodes(new):
        new.run.surveyor.delete_node(node)


def erase(run: Run, step: Step) -> None:
    swap = run.intent.swaps[step.swap]
    facts = run.survey.departing_host(swap.old) if swap.old else None
    assert swap.old is not None
    assert facts is not None
    host = run.surveyor.host(swap.old.address, facts)
    balancer.wait_until_it_lets_go(run, swap.old)
    keep_settings.keep(run, host, facts, swap.old.name, run.cluster.node(swap.old.node_uid))
    if not facts.installations:
        snapshot.pass_on(run, host, swap.old.address, facts)
    wipe(run, host, facts, "", keep_addons=swap.in_place)
