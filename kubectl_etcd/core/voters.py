"""One etcd cluster's voters, as each step of a plan would leave them."""

from dataclasses import dataclass

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.intent import Arrival, Intent
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.quorum import Quorum


@dataclass(eq=False)
class Voter:
    name: str
    is_healthy: bool
    # Through an API server that is stacked on it.
    serves_api: bool
    zone: str | None
    is_new: bool
    # None until it has joined.
    member: Member | None = None


class Voters:
    def __init__(self, cluster: Cluster, intent: Intent, *, is_events: bool = False) -> None:
        self.etcd, self.intent, self.is_events = cluster.etcd, intent, is_events
        self._all = [self._observed(cluster, member) for member in self.etcd.voters]
        self.leader = self.find(self.etcd.member(self.etcd.leader))

    def _observed(self, cluster: Cluster, member: Member) -> Voter:
        seat, intent = cluster.seat_of(member), self.intent
        arrivals = [new for new in intent.arrivals if intent.newcomer(new, self.etcd) == member]
        zone = seat.zone or next((new.zone for new in arrivals), None)
        serves = seat.is_stacked and seat.serves_api
        return Voter(seat.name, member.is_healthy_voter, serves, zone, bool(arrivals), member)

    @property
    def quorum(self) -> Quorum:
        return Quorum(len(self._all), sum(voter.is_healthy for voter in self._all))

    @property
    def zones(self) -> tuple[str | None, ...]:
        return tuple(voter.zone for voter in self._all)

    @property
    def api_servers(self) -> int:
        return sum(voter.serves_api for voter in self._all)

    def find(self, member: Member | None) -> Voter | None:
        return next(
            (v for v in self._all if member and v.member and v.member.id == member.id), None
        )

    def admit(self, new: Arrival, *, serves_api: bool) -> None:
        self._all.append(Voter(new.label, True, serves_api, new.zone, is_new=True))

    def drop(self, voter: Voter | None) -> None:
        self._all = [other for other in self._all if other is not voter]

    def hand_over(self, voter: Voter | None) -> tuple[str, Member | None] | None:
        """If it leads and another can: the step's text, and the heir's member."""

        def merit(heir: Voter) -> tuple[bool, bool, bool]:
            stays = not (heir.member and self.intent.is_leaving(heir.member))
            return stays, heir.is_new, heir.serves_api

        heirs = [other for other in self._all if other.is_healthy and other is not voter]
        if not voter or voter is not self.leader or not heirs:
            return None
        self.leader = heir = max(sorted(heirs, key=lambda other: other.name), key=merit)
        return f"Move leadership from {voter.name} to {heir.name}", heir.member
