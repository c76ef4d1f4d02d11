"""Guards on a node that leaves."""

import shlex

from kubectl_etcd.core import advice
from kubectl_etcd.core.inheritance import encryption_files, shared_keys
from kubectl_etcd.core.model.addresses import host_of, is_loopback
from kubectl_etcd.core.model.hosts import NO_ACCESS, UNTRIED, HostFacts, HostFailure, Obstacle
from kubectl_etcd.core.model.intent import Role
from kubectl_etcd.core.model.nodes import ApiReference
from kubectl_etcd.core.model.steps import Drain, Erase, Join, JoinNode, RemoveMember, Stop
from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection
from kubectl_etcd.core.words import listed


def host_access(case: Case) -> Remarks:
    for old in case.intent.departures:
        report = case.observation.report(old.address)
        if old.is_stray and isinstance(report, HostFailure) and not case.intent.is_external:
            yield Objection(
                f"{old.name} cannot be reset: {report.message}\n"
                "Give SSH access, since no pod runs there. Or run there, as root:",
                "kubeadm reset --force --skip-phases=remove-etcd-member\n"
                f"rm -rf {shlex.quote(f'{old.data_dir}/member')}",
            )
    for old in case.departures:
        report = case.observation.report(old.address)
        if report == UNTRIED:
            yield NotChecked(UNTRIED.message.rstrip("."))
        elif not isinstance(report, HostFailure) or report == NO_ACCESS:
            continue
        elif case.cluster.is_alive(old):
            yield Objection(
                f"{old.name} cannot be stopped and reset: {report.message}\n"
                "Fix the access, or run its commands yourself with --host-access none."
            )
        elif report.obstacle is Obstacle.DENIED and case.cluster.etcd.member(old.member_id):
            yield Objection(
                f"{old.name} is up, but would be left unerased: {report.message}", acceptable=True
            )


def wrong_host(case: Case) -> Remarks:
    # The host of a dead member is simply left alone when it is in doubt.
    for old in case.departures:
        if case.cluster.is_alive(old) and (doubt := case.observation.doubt(old)):
            yield Objection(
                f"the machine that answers as {old.name} may be another one: {doubt}.\n"
                f"See where your SSH settings lead for {old.name} and {old.address}."
            )


def staying_hosts(case: Case) -> list[HostFacts]:
    leaving = {old.address for old in case.departures}
    cp_nodes = [cp_node for cp_node in case.cluster.cp_nodes if cp_node.address not in leaving]
    return [facts for cp_node in cp_nodes if (facts := case.observation.proved_host(cp_node))]


def last_key(case: Case) -> Remarks:
    config = case.cluster.config
    for step in case.plan.having(Erase) if config else ():
        old = case.intent.departure(step.index)
        facts = case.observation.departing_host(old)
        if not facts or not config:
            yield NotChecked(f"{old.name}'s files cannot be read")
            continue
        staying = staying_hosts(case)
        if _all_leave(case) or (case.intent.is_external and not staying_planes(case)):
            if case.plan.before(step).has(Join, JoinNode):
                continue  # this is judged again after that join
            healthy = (cp_node for cp_node in case.cluster.cp_nodes if cp_node.is_healthy_voter)
            later = (case.observation.proved_host(s) for s in healthy if s.address != old.address)
            staying = staying or list(filter(None, later))
        only_here = [
            path
            for path in (*shared_keys(config), *sorted(encryption_files(case.observation)))
            if path in facts.files
            and not any(other.files.get(path) == facts.files[path] for other in staying)
        ]
        if only_here:
            others = listed((other.hostname for other in staying), "or")
            where = f"no copy is on {others}" if staying else "no node that stays could be reached"
            cure = "Copy each to the same path on a node that stays"
            if differing := [p for p in only_here if any(p in other.files for other in staying)]:
                cure = (
                    f"The others have another {listed(differing)}, so do not overwrite theirs. If "
                    f"{old.name}'s is out of date, move it elsewhere on {old.name}. If not, merge "
                    "the two on every node. Copy any other file to a node that stays"
                )
            yield Objection(
                f"{old.name} has {listed(only_here)}, and {where}.\n{cure}, and run this again."
            )


def staying_planes(case: Case) -> list[HostFacts]:
    return [facts for facts in staying_hosts(case) if facts.node_leftovers]


def _all_leave(case: Case) -> bool:
    return not case.intent.is_external and all(
        case.intent.is_leaving(member) or case.intent.brought(member, case.cluster.etcd)
        for member in case.cluster.etcd.voters
    )


def load_balancer(case: Case) -> Remarks:
    config, answers = case.cluster.config, case.observation.endpoint_answers
    if not config or not any(case.cluster.is_alive(old) for old in case.leaving(Stop)):
        return
    if answers is None:
        yield NotChecked("the endpoint was not asked")
    elif not answers:
        yield Objection(
            f"no API server answers at {config.endpoint}, from here or from a host, so nothing "
            "would show that one that stays serves there.\nFix the endpoint, or the access to it.",
            acceptable=True,
        )


def endpoint_pinned(case: Case) -> Remarks:
    for old in case.leaving(Stop, RemoveMember):
        if old.keeps is Role.CONTROL_PLANE:
            continue
        facts = case.observation.departing_host(old)
        own = case.cluster.addresses_of(old, is_this_machine=bool(facts and facts.is_this_machine))
        pinned = case.cluster.references_to(own)
        pinned += [
            ApiReference(f"{host.hostname}:{path}", server, ())
            for host in staying_hosts(case)
            for path, server in host.kubeconfigs.items()
            if host_of(server) in own and not is_loopback(host_of(server))
        ]
        if pinned:
            # The join that follows would look for the API at the very address that it must fill.
            is_needed = any(new.address == old.address for new in case.intent.arrivals)
            yield advice.about_pins(old.name, pinned, acceptable=not is_needed)


def drain_data(case: Case) -> Remarks:
    for old in case.leaving(Drain):
        pods = case.observation.workloads.get(old.name, ())
        losses = [f"  {pod} keeps data in an emptyDir\n" for pod in pods if pod.has_local_data]
        losses += [
            f"  {pod} has no controller to restart it\n" for pod in pods if not pod.is_managed
        ]
        if losses:
            yield Objection(
                f"draining {old.name} would delete what nothing brings back.\n{''.join(losses)}"
                "Move or delete these pods first.",
                acceptable=True,
            )


def disruption_budget(case: Case) -> Remarks:
    for old in case.leaving(Drain):
        for budget in case.observation.budgets:
            if pods := budget.blocked(case.observation.workloads.get(old.name, ())):
                yield Objection(
                    f"the budget {budget.namespace}/{budget.name} allows no eviction, so "
                    f"{listed(map(str, pods))} cannot leave {old.name}.\n"
                    "Add a replica on another node, or relax the budget:",
                    f"kubectl -n {budget.namespace} edit pdb {budget.name}",
                    acceptable=True,
                )
