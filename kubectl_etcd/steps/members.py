"""Changes to etcd's membership. One that timed out may have applied: look."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.connect.etcd import EtcdConnection
from kubectl_etcd.core.errors import Failure, Unconfirmed
from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Arrival, Intent
from kubectl_etcd.core.model.members import Etcd, Member
from kubectl_etcd.core.model.steps import RemoveMember
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.etcd.client import EtcdClient, EtcdError, NoAnswer, Rejected
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.support.threads import each

CONFIRM_SECONDS = 30


@dataclass(frozen=True)
class Members:
    """Of the main cluster, or of the events cluster."""

    control: Control
    observer: Observer
    intent: Intent
    main: EtcdConnection
    events: EtcdConnection
    is_events: bool = False

    @classmethod
    def of(
        cls, control: Control, observer: Observer, intent: Intent, connections: Connections
    ) -> Self:
        return cls(control, observer, intent, connections.etcd, connections.events)

    def on(self, *, is_events: bool) -> Self:
        return replace(self, is_events=is_events)

    @property
    def connection(self) -> EtcdConnection:
        return self.events if self.is_events else self.main

    @property
    def cluster(self) -> Cluster:
        """As it was last judged."""
        return self.part_of(self.observer.cluster)

    def part_of(self, cluster: Cluster) -> Cluster:
        if not (part := cluster.of_events if self.is_events else cluster):
            raise NoAnswer("the events cluster does not answer")
        return part

    @property
    def _own_intent(self) -> Intent:
        return self.intent.of_events(self.cluster.etcd) if self.is_events else self.intent

    def current(self) -> tuple[Member, ...]:
        """The majority's list, now."""
        listing = self.connection.any(lambda client: client.members())
        if listing.cluster_id != self._own_intent.cluster_id:
            raise Failure(f"Another etcd cluster, {listing.cluster_id:x}, answers now.")
        return listing.members

    def of_arrival(self, arrival: Arrival) -> Member | None:
        return self.intent.newcomer(arrival, Etcd(self._own_intent.cluster_id, self.current()))

    def add_learner(self, peer_url: str) -> None:
        address = host_of(peer_url)
        self._change(
            f"add a learner at {address}",
            lambda client: client.add_learner(peer_url),
            lambda: any(address in member.addresses for member in self.current()),
        )

    def promote(self, member: Member) -> None:
        self._change(
            f"promote member {member.hex_id}",
            lambda client: client.promote(member.id),
            lambda: any(m.id == member.id and not m.is_learner for m in self.current()),
        )

    def remove(self, member: Member) -> None:
        self._change(
            f"remove member {member.hex_id}",
            lambda client: client.remove_member(member.id),
            lambda: all(other.id != member.id for other in self.current()),
        )

    def _change(
        self, what: str, send: Callable[[EtcdClient], object], is_done: Callable[[], bool]
    ) -> None:
        self.control.lock.check()
        leaving = [old.member_id for old in self._own_intent.departures]
        try:
            self.connection.once(send, avoid=leaving)
            return
        except EtcdError as error:
            cause = error
        deadline = time.monotonic() + CONFIRM_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(EtcdError):
                if is_done():
                    return
                raise TryAgain(f"etcd did not {what} ({cause}).")
            time.sleep(1)
        if isinstance(cause, Rejected):
            raise Failure(f"etcd did not {what} ({cause}).")
        raise Unconfirmed(f"etcd was asked to {what}, and has not answered since ({cause}).")

    def confirm_as_judged(self, but: Member | None = None) -> None:
        """Since the guards' look, a voter may have died, or etcdctl been used."""
        cluster = self.cluster
        judged = {(member.id, member.is_learner) for member in cluster.etcd.members}

        def confirm(voter: Member) -> None:
            try:
                listing = self.connection.through(voter.id, lambda client: client.members())
            except EtcdError:
                raise TryAgain(f"{cluster.name_of(voter)} has stopped answering.") from None
            if {(member.id, member.is_learner) for member in listing.members} != judged:
                raise TryAgain("etcd's membership has changed.")

        voters = (member for member in cluster.etcd.members if member.is_healthy_voter)
        each(confirm, (voter for voter in voters if not but or voter.id != but.id))

    def confirm_none_at(self, addresses: tuple[str, ...]) -> None:
        """Before a host's data is deleted."""
        for member in self.current():
            # A learner that never started has no data there.
            has_data = member.name or not member.is_learner
            if has_data and set(member.all_addresses) & set(addresses):
                raise Failure(
                    f"Member {member.hex_id} is at {member.all_addresses[0]}, so nothing is erased."
                )


def remove_member(step: RemoveMember, members: Members) -> None:
    members = members.on(is_events=step.is_events)
    members.confirm_as_judged(but=step.member)
    members.remove(step.member)
