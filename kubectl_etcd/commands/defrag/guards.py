"""Guards on `defrag`."""

from dataclasses import dataclass

from kubectl_etcd.commands.defrag.plan import Compact, Defragment
from kubectl_etcd.core import advice
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.members import NOSPACE, Member
from kubectl_etcd.core.safety import cluster_guards
from kubectl_etcd.core.safety.alarm_guards import UpkeepCase, corrupt, locked
from kubectl_etcd.core.safety.case import Case, Remarks, on_each_etcd
from kubectl_etcd.core.safety.judge import Guards
from kubectl_etcd.core.safety.quorum_guard import events_quorum
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection

# For the log, which goes on growing while the copy is written.
DEFRAG_HEADROOM = 128 * 1024**2


@dataclass(frozen=True)
class DefragCase(UpkeepCase):
    # The members that were silent when the run began.
    silent: frozenset[int]


def _unhealthy_member(case: DefragCase) -> Remarks:
    cluster = case.cluster
    # Under NOSPACE a dead member cannot be removed first.
    excused = case.silent if cluster.etcd.raised(NOSPACE) else frozenset()

    def is_excused(member: Member) -> bool:
        # One that an earlier run left defragmenting is silent too.
        facts = case.observation.proved_host(cluster.cp_node_of(member))
        return member.id in excused and not (facts and facts.runs_etcd and cluster.is_stacked)

    unhealthy = [
        member for member in cluster.etcd.voters if member.trouble and not is_excused(member)
    ]
    if unhealthy and case.plan.has(Defragment) and cluster.quorum.holds:
        lead = "a member serves nothing while it is defragmented, so the others must be healthy."
        if not cluster.etcd.raised(NOSPACE):
            yield advice.fix_first(lead, cluster, unhealthy)
            return
        states = " ".join(f"{cluster.name_of(member)} {member.trouble}." for member in unhealthy)
        way_out = "If it is still being defragmented, wait. Otherwise fix it, or stop it."
        yield Objection(f"{lead}\n{states} {way_out}")


def silent_members(cluster: Cluster) -> frozenset[int]:
    return frozenset(member.id for member in cluster.all_members if not member.answers)


def _disk_space(case: Case) -> Remarks:
    config = case.cluster.config
    for member in (step.member for step in case.plan.having(Defragment)):
        cp_node, needed = case.cluster.cp_node_of(member), (member.db_in_use or 0) + DEFRAG_HEADROOM
        if not config or not (facts := case.observation.proved_host(cp_node)):
            yield NotChecked(f"{cp_node.name}'s host was not examined")
        # What a compaction leaves to be copied is known only afterwards, and judged then.
        elif facts.data_free_bytes < needed and not case.plan.has(Compact):
            folder = facts.data_dir or config.data_dir
            yield advice.about_space(cp_node.name, folder, facts.data_free_bytes, needed)


DEFRAG_GUARDS: Guards[DefragCase] = {
    "split-brain": (cluster_guards.split_brain,),
    "quorum": (events_quorum,),
    "unhealthy-member": (on_each_etcd(_unhealthy_member),),
    "locked": (locked,),
    "alarm": (on_each_etcd(corrupt),),
    "disk-space": (on_each_etcd(_disk_space),),
}
