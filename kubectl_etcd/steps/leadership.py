"""Handing etcd's leadership to another voter."""

import contextlib
from dataclasses import replace

from kubectl_etcd.core.errors import Unconfirmed
from kubectl_etcd.core.model.steps import MoveLeader
from kubectl_etcd.core.words import counted
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.node.pause import paused
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.members import Members


def move_leader(step: MoveLeader, control: Control, members: Members, observer: Observer) -> None:
    members, to = members.on(is_events=step.is_events), step.to
    etcd, leader = members.connection, members.cluster.etcd.leader
    assert to is not None
    if leader is None or leader not in etcd.routes:
        raise TryAgain("etcd's leader does not answer.")
    members.confirm_as_judged()
    control.lock.check()
    hosts = observer.proved_hosts(replace(observer.seen, cluster=members.cluster))
    serving = [cp_node.address for cp_node in members.cluster.cp_nodes if cp_node.serves_api]
    try:
        if client := etcd.without_api(leader, hosts, 5):
            to_pause = [hosts[address] for address in serving if address in hosts]
            with contextlib.closing(client), paused(to_pause) as count:
                client.move_leader(to.id)
            if count:
                control.note(
                    f"{counted(count, 'API server')} paused for that instant, to spare writes"
                )
        else:
            etcd.through(leader, lambda client: client.move_leader(to.id))
        return
    except EtcdError as error:
        cause = error
    try:
        now = etcd.any(lambda client: client.status()).leader
    except EtcdError:
        message = f"etcd was asked to move its leader, and has not answered since ({cause})."
        raise Unconfirmed(message) from None
    if now != to.id:
        raise TryAgain(f"etcd did not move its leader ({cause}).")
