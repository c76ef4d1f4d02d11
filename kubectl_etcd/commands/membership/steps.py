"""Which code performs each step, and what it is given."""

from dataclasses import replace

from kubectl_etcd.core.model.intent import Departure
from kubectl_etcd.core.model.plan import Step
from kubectl_etcd.core.model.steps import (
    DeleteNode,
    DepartureStep,
    Drain,
    Erase,
    HookJoined,
    HookRetiring,
    Join,
    JoinNode,
    MoveLeader,
    Preflight,
    RemoveMember,
    RepointServers,
    SaveSnapshot,
    Stop,
    Uninstall,
)
from kubectl_etcd.steps import hook, snapshot
from kubectl_etcd.steps.drain import drain
from kubectl_etcd.steps.external import members, nodes, servers
from kubectl_etcd.steps.external.uninstall import uninstall
from kubectl_etcd.steps.join import preflight
from kubectl_etcd.steps.join.step import join
from kubectl_etcd.steps.leadership import move_leader
from kubectl_etcd.steps.members import remove_member
from kubectl_etcd.steps.parts import Parts


def perform(step: Step, parts: Parts, *, was_tried: bool) -> None:
    control, observer, api = parts.control, parts.observer, parts.connections.api
    intent = parts.record.intent
    match step:
        case Preflight():
            preflight.of_all([parts.newcomer(index) for index in step.indexes])
        case SaveSnapshot():
            snapshot.save(step, control, observer)
        case Join() if intent.is_external:
            members.join(parts.newcomer(step.index), step)
        case Join():
            join(parts.newcomer(step.index), was_tried=was_tried)
        case JoinNode():
            nodes.join(parts.newcomer(step.index), was_tried=was_tried)
        case RepointServers():
            servers.repoint(intent, step.index, control, observer, api, parts.balancer)
        case HookJoined():
            new = intent.arrival(step.index)
            hook.call(parts.options.hook or "", hook.JOINED, new.name, new.address, control, api)
            told = intent.with_arrival(step.index, replace(new, is_announced=True))
            parts.record.write(control.lock, told)
        case MoveLeader():
            move_leader(step, control, parts.members, observer)
        case RemoveMember():
            remove_member(step, parts.members)
        case DepartureStep():
            _take_out(step, intent.departure(step.index), parts)
        case _:
            raise NotImplementedError(step.action)


def _take_out(step: DepartureStep, old: Departure, parts: Parts) -> None:
    control, observer, api = parts.control, parts.observer, parts.connections.api
    intent, node = parts.record.intent, observer.cluster.node(old.node_uid)
    in_place = intent.replacements[step.index].in_place
    match step:
        case HookRetiring():
            serves = node and any(
                s.serves_api and s.node == node for s in observer.cluster.cp_nodes
            )
            # The hook may take it out of a balancer. A floating address may be moved by it.
            if serves and not observer.seen.endpoint_floats:
                parts.balancer.wait_for_one_that_stays(old)
            hook.call(parts.options.hook or "", hook.RETIRING, old.name, old.address, control, api)
        case Drain():
            drain(old, control, observer, api, parts.options.accepted)
        case Stop():
            parts.stopper.stop(old)
        case Erase() if intent.is_external:
            parts.eraser.erase_control_plane(old, in_place=in_place)
        case Erase():
            parts.eraser.erase(old, in_place=in_place)
        case DeleteNode() if node:
            parts.eraser.delete_node(node)
        case Uninstall():
            uninstall(old, control, observer, parts.members, parts.keeper)
        case _:
            raise NotImplementedError(step.action)
