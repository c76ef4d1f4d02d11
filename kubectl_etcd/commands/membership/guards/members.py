"""Guards on the arithmetic of a plan."""

from dataclasses import replace
from itertools import takewhile

from kubectl_etcd.core import advice
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.model.members import Health, Member
from kubectl_etcd.core.model.plan import Step
from kubectl_etcd.core.model.steps import Join, MoveLeader, RemoveMember, Stop
from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.quorum import fatal_zones
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection
from kubectl_etcd.core.words import command, counted, listed


def unhealthy_member(case: Case) -> Remarks:
    cluster, intent = case.cluster, case.intent
    for member in case.leaving_members:
        if member.health is Health.UNKNOWN:
            lead = f"nothing shows whether {cluster.name_of(member)} is alive or dead."
            yield advice.fix_first(lead, cluster, [member])
        elif member.health is Health.SLOW and not member.is_learner:
            yield _about_slow_target(case, member)
    for step in case.plan.having(MoveLeader):
        if step.to and not step.to.is_healthy_voter:
            yield _about_unfit_leader(cluster, step.to)
    if case.plan.has(Join):
        unhealthy = [m for m in cluster.etcd.voters if m.trouble and not intent.is_leaving(m)]
        if unhealthy:
            lead = "a node may join only while every voter that stays is healthy."
            yield advice.fix_first(lead, cluster, unhealthy)
        return
    for replacement in intent.replacements:
        old = cluster.etcd.member(replacement.old.member_id) if replacement.old else None
        new = intent.newcomer(replacement.new, cluster.etcd) if replacement.new else None
        stage = replacement.new.stage if replacement.new else Stage.PLANNED
        # An external member's join is over once it votes.
        votes = intent.is_external and stage is Stage.STARTED and new and not new.is_learner
        has_joined = stage is Stage.JOINED or votes
        if old and old.is_healthy_voter and new and has_joined and new.trouble:
            lead = f"{cluster.name_of(old)} stays until its replacement is healthy."
            yield advice.fix_first(lead, cluster, [new])


def _about_unfit_leader(cluster: Cluster, member: Member) -> Objection:
    why = "is a learner" if member.is_learner else member.trouble
    lead = f"{cluster.name_of(member)} {why}, so it cannot lead."
    followers = [voter for voter in cluster.etcd.voters if voter.id != cluster.etcd.leader]
    if any(voter.is_healthy_voter for voter in followers):
        return Objection(f"{lead}\nTo choose the best voter:", command("move-leader"))
    if not followers:
        return Objection(f"{lead}\nAdd another voter first:", command("add", "HOST"))
    way = advice.way_out(cluster, followers)
    return Objection(f"{lead}\nNo follower is healthy. {way.message}", way.fix)


def _about_slow_target(case: Case, member: Member) -> Objection:
    cluster, name = case.cluster, case.cluster.name_of(member)
    lead = f"{name} is alive, and may recover."
    if not cluster.quorum.holds:
        return advice.fix_first(lead, cluster, [member])

    def stays(step: Step) -> bool:
        return not (isinstance(step, RemoveMember) and step.member.id == member.id)

    joins_first = any(isinstance(step, Join) for step in takewhile(stays, case.plan.steps))
    if not joins_first and member.id != cluster.etcd.leader:
        return replace(advice.fix_first(lead, cluster, [member]), acceptable=True)
    why = "no node can join beside it" if joins_first else "it cannot hand its leadership over"
    return Objection(
        f"{name} {member.trouble}. It is alive, and while it is this slow, {why}.\n"
        "Look at the load on its host and its disk, or wait longer with "
        f"{advice.more_time(cluster.effort)}. If it is to go all the same, stop it, and run this "
        f"again. Switch {name} off, or there, as root:",
        advice.stop_member(cluster),
    )


def pending_learner(case: Case) -> Remarks:
    def is_in_the_way(member: Member) -> bool:
        is_ours = case.intent.is_leaving(member) or case.intent.brought(member, case.cluster.etcd)
        return member.is_learner and not is_ours

    for member in filter(is_in_the_way, case.cluster.etcd.members) if case.joins else ():
        yield advice.about_learner(case.cluster, member)


def last_member(case: Case) -> Remarks:
    if not case.cluster.quorum.holds and case.cluster.quorum.voters > 1:
        yield NotChecked("there is no quorum")  # all look dead then
        return
    for step in case.plan.having(RemoveMember):
        if not step.after.quorum.voters:
            yield Objection(
                f"{step.name} is the last voter, and holds the only copy of the "
                "data.\nAdd another node first:",
                "kubectl etcd add HOST",
            )
            return


def last_api_server(case: Case) -> Remarks:
    if not case.cluster.is_stacked:
        yield NotChecked("no stacked API servers are known")
        return
    for step in case.plan.having(Stop, RemoveMember):
        old = case.intent.departure(step.index)
        member = case.cluster.etcd.member(old.member_id)
        if member and member.is_healthy_voter and not step.after.api_servers:
            yield Objection(
                f"without {old.name}, no API server would be ready.\n"
                "Fix another node's API server, or add a node, first. To see them:",
                "kubectl -n kube-system get pods -l component=kube-apiserver",
            )
            return
    staying = (
        s for s in case.cluster.cp_nodes if s.member and not case.intent.is_leaving(s.member)
    )
    serving = [cp_node for cp_node in staying if cp_node.serves_api]
    if (
        case.leaving_members
        and serving
        and not any(s in case.cluster.seen_serving for s in serving)
    ):
        yield NotChecked("only their pods' status says that the other API servers are ready")


def no_fault_tolerance(case: Case) -> Remarks:
    if not any(member.is_healthy_voter for member in case.leaving_members):
        return
    rebuilds = [
        s for s in case.plan.having(RemoveMember) if case.intent.replacements[s.index].in_place
    ]
    for step in (*rebuilds, *case.plan.steps[-1:]):
        after = step.after.quorum
        if after.holds and not after.fault_tolerance:
            is_end = step is case.plan.steps[-1]
            when = "afterwards" if is_end else f"while {listed(step.removes)} is rebuilt"
            yield Objection(
                f"{when}, {after.healthy} of {counted(after.voters, 'voter')} would be healthy "
                f"with {after.needed} needed: one more failure would stop the cluster.\n"
                "To keep a margin, add a node first:",
                "kubectl etcd add HOST",
                acceptable=True,
            )
            return


def zone_loss(case: Case) -> Remarks:
    by_choice = case.intent.arrivals or any(m.is_healthy_voter for m in case.leaving_members)
    if not case.intent.survived_any_zone or not by_choice:
        return
    if not case.plan.has(Join, RemoveMember):
        return
    zones = case.plan.steps[-1].after.zones
    fatal = fatal_zones(zones)
    if fatal is None and zones:
        yield NotChecked("the new node's zone is not known; give it with --zone")
    elif fatal:
        yield Objection(
            f"afterwards, {advice.zone_arithmetic(zones, fatal)} Before this change, the cluster "
            "survived the loss of any zone.\nChoose a host in another zone.",
            acceptable=True,
        )
