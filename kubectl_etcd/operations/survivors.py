"""Calls to etcd through the members that answered the last probe."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from kubectl_etcd.core.advice import more_time
from kubectl_etcd.core.cluster import Effort
from kubectl_etcd.core.members import Etcd
from kubectl_etcd.etcd.client import EtcdClient, EtcdError, NoAnswer, NoRoute, SlowRoute
from kubectl_etcd.operations.probing import Reply
from kubectl_etcd.operations.routes import Route

T = TypeVar("T")
CALL_SECONDS = 3


def cause_of(error: EtcdError) -> str:
    """For an error of `any`: what went wrong, without the advice."""
    return str(error.__cause__ or error).rstrip(".")


class Survivors:
    def __init__(self, etcd: Etcd, replies: Sequence[Reply], seconds: float | None) -> None:
        self._seconds = max(seconds or 0, CALL_SECONDS)
        self._more_time = more_time(Effort(seconds or 0))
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
        if member_id not in self.routes:
            raise NoRoute(f"member {member_id:x} did not answer when it was last asked")
        route, url = self.routes[member_id]
        with contextlib.closing(route.client(url, max(seconds, self._seconds))) as client:
            return call(client)

    def once(self, call: Callable[[EtcdClient], T], avoid: Collection[int | None] = ()) -> T:
        """For a change, which must not be sent again without a look at its effect."""
        voters = sorted(self._voters, key=lambda voter: voter in avoid)
        if not voters:
            raise NoRoute("no etcd member is healthy")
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
        raise type(failure)(f"etcd fails: {failure}{self._advice(failure)}") from failure

    def _advice(self, failure: EtcdError) -> str:
        """It says nothing of running a command again, since a change has its own way to go on."""
        if not isinstance(failure, NoAnswer | SlowRoute):
            return ""
        return (
            ". Its members answered a moment ago, so it may be overloaded or electing a leader. "
            f"If this recurs, allow more time with {self._more_time}"
        )
