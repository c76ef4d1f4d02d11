"""Calls to etcd through the members that answered the last probe."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from kubectl_etcd.core.members import Etcd
from kubectl_etcd.etcd.client import EtcdClient, EtcdError, NoRoute
from kubectl_etcd.operations.probing import Reply
from kubectl_etcd.operations.routes import Route

T = TypeVar("T")
CALL_SECONDS = 3


class Survivors:
    def __init__(self, etcd: Etcd, replies: Sequence[Reply], seconds: float | None) -> None:
        self._seconds = max(seconds or 0, CALL_SECONDS)
        rivals = {address for rival in etcd.rivals for address in rival.addresses}
        self.routes: dict[int, tuple[Route, str]] = {
            reply.probe.status.member_id: (reply.route, reply.probe.url)
            for reply in replies
            if reply.route and reply.probe.status and reply.probe.cluster_id == etcd.cluster_id
        }
        self._voters = [
            member.id
            for member in etcd.members
            if member.is_healthy_voter and not rivals & set(member.addresses)
        ]

    def through(self, member_id: int, call: Callable[[EtcdClient], T], seconds: float = 0) -> T:
        route, url = self.routes[member_id]
        with contextlib.closing(route.client(url, max(seconds, self._seconds))) as client:
            return call(client)

    def once(self, call: Callable[[EtcdClient], T], avoid: Collection[int | None] = ()) -> T:
        """For a change, which must not be sent again without a look at its effect."""
        voters = sorted(self._voters, key=lambda voter: voter in avoid)
        return self.through(voters[0], call, seconds=10)

    def any(self, call: Callable[[EtcdClient], T]) -> T:
        """For a call that is safe to repeat. A member that fails goes to the back of the queue."""
        failure: EtcdError = NoRoute("no etcd member is healthy")
        for voter in self._voters * 2:
            try:
                return self.through(voter, call)
            except EtcdError as error:
                failure = error
                self._voters = sorted(self._voters, key=voter.__eq__)
        raise type(failure)(f"etcd fails: {failure}")
