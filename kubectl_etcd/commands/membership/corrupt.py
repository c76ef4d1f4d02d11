"""The first part of a change under CORRUPT, after which etcd can hold the lock and the record."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_etcd.commands.membership.change import ChangeNodes
from kubectl_etcd.commands.membership.guards.corrupt import CURE_GUARDS
from kubectl_etcd.commands.membership.intents import check_role
from kubectl_etcd.commands.membership.plan.corrupt import member_named, once_cured, plan_cure
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Departure, Replacement, Request
from kubectl_etcd.core.model.members import CORRUPT, Member
from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.model.restore_observation import MemberHost
from kubectl_etcd.core.model.steps import Disarm, MoveLeader, RemoveMember, SaveSnapshot
from kubectl_etcd.core.safety.alarm_guards import AlarmCase
from kubectl_etcd.core.safety.verdicts import Objection, Outcome, Refused, Verdict, refusals
from kubectl_etcd.core.snapshots import snapshot_bytes
from kubectl_etcd.core.words import command
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.loop import propose
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Proposal, Reporter
from kubectl_etcd.engine.under_alarm import UnderAlarm
from kubectl_etcd.hosts.host import Host, ProvenHost
from kubectl_etcd.node import member_host, snapshots
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.steps.disarm import disarm
from kubectl_etcd.steps.leadership import move_leader
from kubectl_etcd.steps.members import Members, remove_member

API_RETURN_SECONDS = 60
UNSEEN = (
    "the API cannot be read under this alarm, so Nodes, workloads and the fitness of hosts are "
    "judged only after the member is removed."
)


class LeaveCorrupt(UnderAlarm):
    guards = CURE_GUARDS

    def __init__(
        self,
        clusters: ClusterObserver,
        cluster: Cluster,
        options: Options,
        request: Request,
        target: str,
    ) -> None:
        super().__init__(clusters, cluster, *request.words)
        self._clusters, self._options = clusters, options
        self._request, self._target = request, target
        self._member = member = member_named(cluster, target)
        if member:
            cp_node = cluster.cp_node_of(member)
            leaving = Replacement(Departure(cp_node.name, cp_node.address, "", member.id))
            self.intent = replace(self.intent, replacements=(leaving,))
        # What the second plan is made for.
        self.rest = self._renamed(cluster)
        self._keeper = self._find_keeper(member) if member and options.snapshot else None
        if not options.snapshot:
            self.done.add(SaveSnapshot.key_for())

    def plan(self) -> tuple[Plan, AlarmCase]:
        observation = self.observer.seen
        member = observation.cluster.etcd.member(self._member.id) if self._member else None
        raised = [alarm for alarm in self.raised if alarm.kind == CORRUPT]
        keeper = self._keeper[0] if self._keeper else None
        plan = plan_cure(observation.cluster, member, keeper, raised).without(self.done)
        has_removed = bool(self._member and not member)
        return plan, AlarmCase(
            observation, self.intent, plan, True, self.digests, member, has_removed
        )

    def foresee(self, proposal: Proposal, reporter: Reporter) -> Proposal:
        """The rest of the change is judged before a member is removed for it."""
        cluster, member = self.observer.cluster, self._member
        if refusals(proposal.verdicts):
            return proposal
        check_role(self._request, cluster)
        if not member and not cluster.config:
            return proposal  # nobody is removed
        # No pod can be made while etcd takes no writes, which is how a dry run looks at hosts too.
        without = self._options.without_settings if cluster.config else ()
        options = replace(self._options, dry_run=True, without_settings=without)
        request, cured = self.rest if cluster.config else self._request, once_cured(cluster, member)
        rest = ChangeNodes(self._clusters, cured, options, request)
        rest.observer.look(cured)
        second = propose(rest, options.accepted)
        verdicts = list(second.verdicts)
        if not cluster.config:
            verdicts = [v for v in verdicts if v.guard != "api-unavailable"]
            verdicts += self._of_new_hosts()
        if refused := refusals(verdicts):
            if member and any(node_request.joins for node_request in request.node_requests):
                alone = command("remove", cluster.target_for(member), *options.flags)
                reporter.warn(f"if that cannot be done under CORRUPT, begin with `{alone}`.")
            raise Refused(refused)
        rest.foresee(second, reporter)
        unseen = () if cluster.config else (UNSEEN,)
        return replace(proposal, cautions=(*proposal.cautions, *unseen))

    def question(self) -> str:
        return "Do that in"

    def perform(self, step: Step, control: Control) -> None:
        members = Members.of(control, self.observer, self.intent, self.connections)
        match step:
            case SaveSnapshot() if self._keeper:
                source, found, host = self._keeper
                assert found.own is not None
                url, now = source.client_urls[0], self.observer.cluster.now
                path = snapshots.save(host, found.own, url, now, control.timeout)
                control.note(f"saved and verified {found.name}:{path}")
            case MoveLeader():
                move_leader(step, control, members, self.observer)
            case RemoveMember():
                remove_member(step, members)
                self.words = self.rest.words
            case Disarm():
                disarm(step, control, members, self.observer)
            case _:
                raise NotImplementedError(step.action)

    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        deadline, cluster = time.monotonic() + API_RETURN_SECONDS, self.observer.cluster
        while self.connections.maybe_api and time.monotonic() < deadline:
            if cluster.config and any(cp_node.serves_api for cp_node in cluster.cp_nodes):
                break
            control.note("waiting for the API to serve again")
            time.sleep(1)
            cluster = self.observer.cluster_now()
        self.rest = self._renamed(cluster)
        return "CORRUPT is disarmed, and the node is out of etcd."

    def _renamed(self, cluster: Cluster) -> Request:
        """A member's ID and name mean nothing once it is removed."""
        request, addresses = self._request, [old.address for old in self.intent.departures]
        nodes = (s.node for s in cluster.cp_nodes if s.node and s.all_addresses & set(addresses))
        name = next((node.name for node in nodes), next(iter(addresses), self._target))
        words = tuple(name if word == self._target else word for word in request.words)
        return replace(
            request, words=words, node_requests=(replace(request.node_requests[0], target=name),)
        )

    def _find_keeper(self, leaving: Member) -> tuple[Member, MemberHost, Host] | None:
        ssh, observation = self.connections.ssh, self.observer.seen
        for cp_node in (
            s for s in observation.cluster.cp_nodes if s.is_healthy_voter and s.member != leaving
        ):
            with contextlib.suppress(Failure):
                if ssh and cp_node.member:
                    host = ssh.of_node(cp_node.name, cp_node.address)
                    found = member_host.examine(host, cp_node.address)
                    has_room = found.state_free_bytes >= snapshot_bytes(observation)
                    if found.own and found.runs(cp_node.member) and has_room:
                        proved = ProvenHost(host, found.machine_id, found.held_address)
                        return cp_node.member, found, proved
        return None

    def _of_new_hosts(self) -> Iterator[Verdict]:
        for host in filter(
            None, (node_request.host for node_request in self._request.node_requests)
        ):
            try:
                if self.connections.ssh:
                    self.connections.ssh.named(host)
            except Failure as error:
                message = f"{host} cannot be joined: {error}\nFix that, or name another."
                yield Verdict("host-access", Outcome.REFUSED, (Objection(message),))
