"""Calls to etcd through the members that answered the last probe."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kubectl_etcd.connect.routes import Route
from kubectl_etcd.core.advice import more_time
from kubectl_etcd.core.model.cluster import Effort
from kubectl_etcd.core.model.members import Etcd
from kubectl_etcd.core.safety.health import Probe
from kubectl_etcd.etcd.client import EtcdClient, EtcdError, NoAnswer, NoRoute, SlowRoute
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.support.threads import spawn

T = TypeVar("T")
CALL_SECONDS = 3


@dataclass(frozen=True)
class Reply:
    probe: Probe
    # Set if the member answered.
    route: Route | None
    is_route_slow: bool = False


def cause_of(error: EtcdError) -> str:
    """For an error of `any`: what went wrong, without the advice."""
    return str(error.__cause__ or error).rstrip(".")


class EtcdConnection:
    def __init__(self, seconds: float | None) -> None:
        self._seconds = max(seconds or 0, CALL_SECONDS)
        self._more_time = more_time(Effort(seconds or 0))
        # The route and the URL by which each member answered.
        self.routes: dict[int, tuple[Route, str]] = {}
        self._others: Sequence[Route] = ()
        self._voters: list[int] = []
        # Of the lock that this process holds.
        self.own_lease: int | None = None

    def update(self, etcd: Etcd, replies: Sequence[Reply], routes: Sequence[Route]) -> None:
        rivals = {address for rival in etcd.rivals for address in rival.addresses}
        self._others = routes
        self.routes = {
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
        if not (found := self.routes.get(member_id)):
            raise NoRoute(f"member {member_id:x} did not answer when it was last asked")
        route, url = found
        with contextlib.closing(route.client(url, max(seconds, self._seconds))) as client:
            return call(client)

    def without_api(
        self, member_id: int, hosts: Mapping[str, Host], seconds: float
    ) -> EtcdClient | None:
        """A connected client that goes on working while API servers are paused or stopped."""
        used, url = self.routes[member_id]
        reached = {address for address, host in hosts.items() if not host.is_through_pod}
        others = (route for route in self._others if route.vantage in reached)
        for route in (route for route in (used, *others) if route.way != "pod"):
            with contextlib.suppress(EtcdError, TimeoutError):
                client = route.client(url, seconds)
                if spawn(client.status).result(5).member_id == member_id:
                    return client
        return None

    def once(self, call: Callable[[EtcdClient], T], avoid: Collection[int | None] = ()) -> T:
        """For a change, which must not be sent again without a look at its effect."""
        voters = sorted(self._voters, key=lambda voter: voter in avoid)
        if not voters:
            raise NoRoute("no etcd member is healthy")
        return self.through(voters[0], call, seconds=10)

    def any(self, call: Callable[[EtcdClient], T]) -> T:
        """For a call that is safe to repeat. A member that fails goes to the back of the queue."""
        failure: EtcdError = NoRoute("no etcd member is healthy")
        voters = self._voters  # another thread's observation may put a new list in its place
        for voter in voters * 2:
            try:
                return self.through(voter, call)
            except EtcdError as error:
                failure = error
                voters[:] = sorted(voters, key=voter.__eq__)
        raise type(failure)(f"etcd fails: {failure}{self._advice(failure)}") from failure

    def _advice(self, failure: EtcdError) -> str:
        """It says nothing of running a command again, since a change has its own way to go on."""
        if not isinstance(failure, NoAnswer | SlowRoute):
            return ""
        return (
            ". Its members answered a moment ago, so it may be overloaded or electing a leader. "
            f"If this recurs, allow more time with {self._more_time}"
        )
