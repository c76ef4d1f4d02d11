"""The join step, from wherever an earlier run left it."""

import time

from kubectl_etcd.core.inheritance import inheritance
from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.model.node_metadata import marked
from kubectl_etcd.core.model.nodes import API_SERVER, CONTROL_PLANE_LABEL, ZONE_LABEL, Node
from kubectl_etcd.engine.control import TryAgain
from kubectl_etcd.kube import nodes
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node import belongings
from kubectl_etcd.steps.join import by_operator, by_plugin, comparison
from kubectl_etcd.steps.join.newcomer import Newcomer

# How long a voter may be dead before the wait for it to serve is given up.
DEAD_SECONDS = 30


def join(new: Newcomer, *, was_tried: bool) -> None:
    """`was_tried` if this run has made a trial of the join already."""
    if by_plugin.follow_earlier_job(new):
        raise TryAgain("an earlier job on the host has ended.")
    if not new.arrival.host:
        by_operator.join(new)
    elif not new.votes():
        by_plugin.join(new, was_tried=was_tried)
    finish(new)


def finish(new: Newcomer) -> None:
    """From a voter to a whole node."""
    complete(new, _wait_until_it_serves(new))


def complete(new: Newcomer, node: Node) -> None:
    arrival, reached, donor = new.arrival, new.host(), new.donor()
    zone = {ZONE_LABEL: arrival.zone} if arrival.zone else {}
    socket = donor.facts.cri_socket if donor else ""
    new.control.wait(
        f"Node {node.name} to take its labels",
        lambda: nodes.mark(
            new.api, node.name, lambda n: marked(n, arrival.node_metadata, zone), socket
        ),
    )
    if reached:
        addons = inheritance(new.observer.config, donor.facts, reached[1]).addons if donor else ()
        new.control.persist(lambda: belongings.install_addons(reached[0], addons))
    new.revoke_credentials()
    comparison.confirm(new, node.name)
    new.save(Stage.JOINED, name=node.name)


def _wait_until_it_serves(new: Newcomer) -> Node:
    last_alive = time.monotonic()

    def serving() -> Node | None:
        nonlocal last_alive
        cluster = new.observer.cluster_now()
        member = new.intent.newcomer(new.arrival, cluster.etcd)
        if not member or member.is_learner:
            raise TryAgain(f"{new.label} is no longer a voter.")
        if not member.is_dead:
            last_alive = time.monotonic()
        elif time.monotonic() > last_alive + DEAD_SECONDS:
            raise TryAgain(f"{new.label} {member.trouble}.")
        cp_node = cluster.cp_node_of(member)
        node = cp_node.node if cp_node.serves_api else None
        # The label is the last thing that a join run by the operator does.
        if node and (new.arrival.host or CONTROL_PLANE_LABEL in node.labels):
            return node
        new.control.note(f"member {member.hex_id} votes; waiting for its API server")
        _idle(new.api, None if node else cp_node.node)
        return None

    return new.control.wait(f"{new.label}'s API server", serving, pause=0)


def _idle(api: Api, node: Node | None) -> None:
    """A look at the whole cluster is dear, so between two only the one server is asked."""
    has_pod = node and API_SERVER in node.pods
    for _ in range(8 if has_pod else 3):
        time.sleep(0.5)
        if node and has_pod and nodes.probed(api, node, 1).api_is_ready:
            return
