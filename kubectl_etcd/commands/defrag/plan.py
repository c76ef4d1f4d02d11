"""Which members to defragment, in what order, and how to spare their clients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kubectl_etcd.core import advice, targets
from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import NOSPACE, Etcd, Member
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Action, Done, Plan, State, Step
from kubectl_etcd.core.model.steps import Disarm, MoveLeader
from kubectl_etcd.core.words import counted, listed, size

LEAST_GAIN, LEAST_SHARE = 1024**2, 0.1
# With less to copy, the member stalls for too short a time to be worth stopping an API server.
LONG_STALL_BYTES = 100 * 1024**2


class Compact(Step):
    action = Action.COMPACT


@dataclass(frozen=True)
class Defragment(Step):
    action = Action.DEFRAGMENT
    may_move = True
    member: Member
    name: str
    stops_api_server: bool

    @property
    def subject(self) -> int:
        return self.member.id

    @property
    def stalls(self) -> tuple[str, ...]:
        return (self.name,)

    def covers(self, later: Step) -> bool:
        stops_more = (
            isinstance(later, Defragment) and later.stops_api_server > self.stops_api_server
        )
        return later.key == self.key and not stops_more


@dataclass(frozen=True)
class Defrag:
    observation: Observation
    compact: bool = False
    done: Done = ()
    # The API servers that were seen through the endpoint.
    behind_endpoint: frozenset[str] = frozenset()

    @property
    def of_events(self) -> "Defrag | None":
        view = self.observation.cluster.of_events
        done = [(action, subject, False) for action, subject, is_events in self.done if is_events]
        return Defrag(replace(self.observation, cluster=view), self.compact, done) if view else None

    @property
    def will_compact(self) -> bool:
        return self.compact and Compact.key_for() not in self.done

    @property
    def members(self) -> list[Member]:
        """Those that are still to be done. Until it has run, a compaction's gain is unknown."""
        cluster = self.observation.cluster
        voters = [m for m in cluster.etcd.voters if m.is_healthy_voter]
        left = [m for m in voters if Defragment.key_for(m.id) not in self.done]
        chosen = [m for m in left if self.will_compact or is_worth_it(cluster, m)]
        return sorted(chosen, key=lambda m: (m.id == cluster.etcd.leader, cluster.name_of(m)))

    @property
    def stalls_the_cluster(self) -> bool:
        """Whether the others are no quorum without the member that is defragmented."""
        return not self.observation.cluster.quorum.fault_tolerance

    def why_clients_wait(self, member: Member) -> str | None:
        """Why its API server cannot be stopped meanwhile, which would send them to the others."""
        cluster = self.observation.cluster
        cp_node, facts = (
            cluster.cp_node_of(member),
            self.observation.proved_host(cluster.cp_node_of(member)),
        )
        others = [s.node for s in cluster.cp_nodes if s.serves_api and s != cp_node and s.node]
        if cluster.etcd.alarms:
            return "it might not start again under an alarm"
        if not facts:
            return "that needs SSH"
        if self.observation.endpoint_floats or cluster.references_to(cp_node.all_addresses):
            return "clients may know no other address"
        if facts.is_this_machine and cluster.references_to(("127.0.0.1", "::1")):
            return "your kubeconfig names it"
        if not any(host_of(node.api_url) in self.behind_endpoint for node in others):
            return "no other answers through the endpoint"
        return None

    def stalls_an_api_server(self, member: Member) -> bool:
        is_long = (member.db_in_use or 0) >= LONG_STALL_BYTES
        cp_node = self.observation.cluster.cp_node_of(member)
        return is_long and cp_node.is_stacked and cp_node.serves_api

    def stops_api_server(self, member: Member) -> bool:
        is_of_use = self.stalls_an_api_server(member) and not self.stalls_the_cluster
        return is_of_use and not self.why_clients_wait(member)


def gain(member: Member) -> int:
    return (member.db_size or 0) - (member.db_in_use or 0)


def is_worth_it(cluster: Cluster, member: Member) -> bool:
    share = 0 if cluster.etcd.raised(NOSPACE) else LEAST_SHARE
    return gain(member) >= max(LEAST_GAIN, share * (member.db_size or 0))


def plan_defrag(defrag: Defrag) -> Plan:
    cluster = defrag.observation.cluster
    etcd, steps = cluster.etcd, list[Step]()
    if defrag.will_compact:
        steps.append(Compact("Compact: drop all past revisions", State.of(cluster)))
    for member in defrag.members:
        if member.id == etcd.leader and cluster.quorum.healthy > 1:
            steps.append(MoveLeader.within(cluster, targets.next_leader(cluster, None)))
        name, stops = cluster.name_of(member), defrag.stops_api_server(member)
        text = f"Defragment {name}"
        if not defrag.will_compact:
            text += f", to free about {size(gain(member))}"
        if stops:
            text += "; stop its API server meanwhile"
        steps.append(Defragment(text, State.of(cluster), member, name, stops))
    if defrag.compact and (full := etcd.raised(NOSPACE)) and Disarm.key_for() not in defrag.done:
        steps.append(Disarm.of(cluster, full))
    spared = [m for m in etcd.voters if m.is_healthy_voter and m not in defrag.members]
    names = listed(sorted(map(cluster.name_of, spared)))
    events = defrag.of_events
    for step in plan_defrag(events).steps if events else ():
        steps.append(replace(step, text=f"{step.text} (events)", is_events=True))
    return Plan(tuple(steps), f"There is little to gain on {names}." if spared else "")


def _stall(defrag: Defrag, what: str) -> Iterator[str]:
    now = defrag.observation.cluster.quorum
    if not defrag.members or not defrag.stalls_the_cluster:
        return
    if now.voters == 1:
        yield f"there is one member, so {what} serves nothing while it is defragmented."
    else:
        yield (
            f"{now.healthy} of {now.voters} voters are healthy and {now.needed} are needed, so "
            f"{what} may serve nothing while each member is defragmented."
        )


def cautions_about(defrag: Defrag) -> Iterator[str]:
    cluster = defrag.observation.cluster
    yield from _stall(defrag, "the cluster")
    if events := defrag.of_events:
        yield from _stall(events, "the events cluster")
    waiting: dict[str, list[str]] = {}
    stalled = () if defrag.stalls_the_cluster else defrag.members
    for member in filter(defrag.stalls_an_api_server, stalled):
        if why := defrag.why_clients_wait(member):
            waiting.setdefault(why, []).append(cluster.name_of(member))
    for why, names in waiting.items():
        yield (
            f"clients of the API server on {listed(names)} may wait for seconds. It is not "
            f"stopped meanwhile, since {why}."
        )
    for member in (m for m in cluster.etcd.members if not m.is_healthy_voter):
        why = "is a learner" if member.is_learner else member.trouble
        yield f"{cluster.name_of(member)} {why}, and is left out. It may raise NOSPACE later."


def conclusion(first: Etcd, etcd: Etcd, finished: Plan) -> str:
    done = [step.member.id for step in finished.having(Defragment)]
    before, now = ({m.id: m.db_size or 0 for m in seen.members} for seen in (first, etcd))
    text = "No member has enough to gain from being defragmented."
    if done:
        text = f"Defragmented {counted(len(done), 'member')}."
        was, has = (size(max(sizes.get(member, 0) for member in done)) for sizes in (before, now))
        text += f" The largest database went from {was} to {has}."
    if etcd.raised(NOSPACE):
        return f"{text} NOSPACE is still raised:\n  {advice.DISARM}"
    return text + " etcd takes writes again." * finished.has(Disarm)
