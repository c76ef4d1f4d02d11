"""The join step, from wherever an earlier run left it."""

import time

from kubectl_etcd.core.inheritance import inheritance
from kubectl_etcd.core.intent import Stage
from kubectl_etcd.core.marks import marked
from kubectl_etcd.core.nodes import API_SERVER, CONTROL_PLANE_LABEL, ZONE_LABEL, Node
from kubectl_etcd.core.plan import Step
from kubectl_etcd.kube import nodes
from kubectl_etcd.kubeadm import belongings
from kubectl_etcd.operations.joining import by_operator, by_plugin, likeness
from kubectl_etcd.operations.joining.newcomer import Newcomer
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps.membership import TryAgain

# How long a voter may be dead before the wait for it to serve is given up.
DEAD_SECONDS = 30


def join(run: Run, step: Step) -> None:
    new = Newcomer(run, step.swap)
    if by_plugin.follow_earlier_job(new):
        raise TryAgain("an earlier job on the host has ended.")
    if not new.arrival.host:
        by_operator.join(new)
    elif not new.votes():
        by_plugin.join(new)
    finish(new)


def finish(new: Newcomer) -> None:
    """From a voter to a whole node."""
    complete(new, _wait_until_it_serves(new))


def complete(new: Newcomer, node: Node) -> None:
    run, arrival, reached, donor = new.run, new.arrival, new.host(), new.donor()
    zone = {ZONE_LABEL: arrival.zone} if arrival.zone else {}
    socket = donor.facts.cri_socket if donor else ""
    run.wait(
        f"Node {node.name} to take its labels",
        lambda: nodes.mark(
            run.session.api, node.name, lambda n: marked(n, arrival.marks, zone), socket
        ),
    )
    if reached:
        addons = inheritance(run.config, donor.facts, reached[1]).addons if donor else ()
        run.persist(lambda: belongings.install_addons(reached[0], addons))
    new.revoke_credentials()
    likeness.confirm(new, node.name)
    new.record(Stage.JOINED, name=node.name)


def _wait_until_it_serves(new: Newcomer) -> Node:
    run, last_alive = new.run, time.monotonic()

    def serving() -> Node | None:
        nonlocal last_alive
        cluster = run.session.observe()
        member = run.intent.newcomer(new.arrival, cluster.etcd)
        if not member or member.is_learner:
            raise TryAgain(f"{new.label} is no longer a voter.")
        if not member.is_dead:
            last_alive = time.monotonic()
        elif time.monotonic() > last_alive + DEAD_SECONDS:
            raise TryAgain(f"{new.label} {member.trouble}.")
        seat = cluster.seat_of(member)
        node = seat.node if seat.serves_api else None
        # The label is the last thing that a join run by the operator does.
        if node and (new.arrival.host or CONTROL_PLANE_LABEL in node.labels):
            return node
        run.reporter.note(f"member {member.hex_id} votes; waiting for its API server")
        _idle(run, None if node else seat.node)
        return None

    return run.wait(f"{new.label}'s API server", serving, pause=0)


def _idle(run: Run, node: Node | None) -> None:
    """A look at the whole cluster is dear, so between two only the one server is asked."""
    has_pod = node and API_SERVER in node.pods
    for _ in range(8 if has_pod else 3):
        time.sleep(0.5)
        if node and has_pod and nodes.probed(run.session.api, node, 1).api_is_ready:
            return
