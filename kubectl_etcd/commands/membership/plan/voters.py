"""One etcd cluster's voters, as each step of a plan would leave them."""

from dataclasses import dataclass

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Arrival, Intent
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.model.plan import State
from kubectl_etcd.core.model.steps import MoveLeader, RemoveMember
from kubectl_etcd.core.safety.quorum import Quorum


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
        self.suffix = " (events)" * is_events
        self._all = [self._observed(cluster, member) for member in self.etcd.voters]
        self.leader = self.find(self.etcd.member(self.etcd.leader))

    def _observed(self, cluster: Cluster, member: Member) -> Voter:
        cp_node, intent = cluster.cp_node_of(member), self.intent
        arrivals = [new for new in intent.arrivals if intent.newcomer(new, self.etcd) == member]
        zone = cp_node.zone or next((new.zone for new in arrivals), None)
        serves = cp_node.is_stacked and cp_node.serves_api
        return Voter(cp_node.name, member.is_healthy_voter, serves, zone, bool(arrivals), member)

    def state(self, api_servers: int | None = None) -> State:
        """`api_servers` is for external etcd, whose voters do not tell."""
        quorum = Quorum(len(self._all), sum(voter.is_healthy for voter in self._all))
        if api_servers is None:
            api_servers = sum(voter.serves_api for voter in self._all)
        return State(quorum, api_servers, tuple(voter.zone for voter in self._all))

    def find(self, member: Member | None) -> Voter | None:
        return next(
            (v for v in self._all if member and v.member and v.member.id == member.id), None
        )

    def admit(self, new: Arrival, *, serves_api: bool) -> None:
        self._all.append(Voter(new.label, True, serves_api, new.zone, is_new=True))

    def remove(self, member: Member, index: int, api_servers: int | None = None) -> RemoveMember:
        voter = self.find(member)
        self._all = [other for other in self._all if other is not voter]
        text, name = (
            f"Remove member {member.hex_id}{self.suffix}",
            self.intent.departure(index).name,
        )
        after = self.state(api_servers)
        return RemoveMember(text, after, index, member, name, is_events=self.is_events)

    def hand_over(self, voter: Voter | None, api_servers: int | None = None) -> list[MoveLeader]:
        """One step, if it leads and another can."""

        def merit(other: Voter) -> tuple[bool, bool, bool]:
            stays = not (other.member and self.intent.is_leaving(other.member))
            return stays, other.is_new, other.serves_api

        able = [other for other in self._all if other.is_healthy and other is not voter]
        if not voter or voter is not self.leader or not able:
            return []
        self.leader = to = max(sorted(able, key=lambda other: other.name), key=merit)
        text = f"Move leadership from {voter.name} to {to.name}{self.suffix}"
        after = self.state(api_servers)
        return [MoveLeader(text, after, voter.name, to.member, is_events=self.is_events)]
