"""Guards on `set-endpoint`."""

from dataclasses import dataclass

from kubectl_etcd.commands.set_endpoint.plan import Certify, Move
from kubectl_etcd.core import advice
from kubectl_etcd.core.model.addresses import is_ip
from kubectl_etcd.core.model.hosts import UNTRIED, HostFacts, HostFailure
from kubectl_etcd.core.safety import cluster_guards
from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.judge import Guards
from kubectl_etcd.core.safety.verdicts import NotChecked, Objection
from kubectl_etcd.core.words import abridged, command, listed


@dataclass(frozen=True)
class MoveCase(Case):
    move: Move


def _unhealthy_member(case: MoveCase) -> Remarks:
    if unhealthy := [member for member in case.cluster.etcd.members if member.trouble]:
        yield advice.fix_first("every API server needs a new certificate.", case.cluster, unhealthy)


def _api_unavailable(case: MoveCase) -> Remarks:
    if not case.cluster.config:
        yield advice.without_api(case.cluster)


def _managed_cluster(case: MoveCase) -> Remarks:
    yield from advice.about_managers(case.cluster)


def _host_access(case: MoveCase) -> Remarks:
    if not case.observation.is_wanted or case.observation.has_untried_hosts:
        yield NotChecked("not every host was examined")
    for is_control_plane in (True, False) if case.observation.is_wanted else ():
        failures = {
            node.name: report.message
            for node in case.cluster.nodes
            if node.is_control_plane == is_control_plane
            and isinstance(report := case.observation.report(node.address), HostFailure)
            and report != UNTRIED
        }
        if failures:
            loss = (
                "cannot get a new certificate" if is_control_plane else "would keep the old address"
            )
            yield Objection(
                f"{abridged(list(failures))} {loss}: {next(iter(failures.values()))}\n"
                "Fix the access. The same command finishes a worker that comes back later.",
                acceptable=not is_control_plane,
            )


def _wrong_host(case: MoveCase) -> Remarks:
    for node in case.cluster.nodes:
        facts = case.observation.report(node.address)
        if isinstance(facts, HostFacts) and (doubt := case.move.doubt(node, facts)):
            yield Objection(
                f"the machine that answers as {node.name} may be another one: {doubt}.\n"
                f"See where your SSH settings lead for {node.name} and {node.address}."
            )


def _missing_files(case: MoveCase) -> Remarks:
    for step in case.plan.having(Certify):
        assert case.cluster.config is not None
        node, key = step.node, f"{case.cluster.config.pki_dir}/ca.key"
        if (facts := case.move.facts(node)) and key not in facts.files:
            yield Objection(
                f"{node.name} has no {key}, as with an external CA.\n"
                f"Give it an apiserver.crt that also names {case.move.host}, and run this again."
            )


def _port_blocked(case: MoveCase) -> Remarks:
    if case.observation.endpoint_answers and case.observation.blocked:
        yield advice.about_blocked(case.observation.blocked)


def _endpoint_pinned(case: MoveCase) -> Remarks:
    for node in case.move.control_plane:
        if is_ip(case.move.host) and case.move.host in node.all_addresses:
            yield Objection(
                f"{case.move.host} is {node.name}'s own address, so the cluster would depend on "
                "that node.\nGive a load balancer, a floating address or a DNS name:",
                command("set-endpoint", "HOST:PORT"),
                acceptable=True,
            )


def _load_balancer(case: MoveCase) -> Remarks:
    if case.observation.endpoint_answers is None:
        yield NotChecked("the endpoint was not asked")
    elif not case.observation.endpoint_answers:
        servers = listed(node.api_url.removeprefix("https://") for node in case.move.control_plane)
        yield Objection(
            f"this cluster's API does not answer at {case.move.target.server}, from here or from "
            f"a host.\nMake that address pass TCP on to {servers} first."
        )


MOVE_GUARDS: Guards[MoveCase] = {
    "split-brain": (cluster_guards.split_brain,),
    "unhealthy-member": (_unhealthy_member,),
    "locked": (cluster_guards.locked,),
    "api-unavailable": (_api_unavailable,),
    "unsupported-version": (cluster_guards.unsupported_version,),
    "alarm": (cluster_guards.alarm,),
    "host-access": (_host_access,),
    "wrong-host": (_wrong_host,),
    "port-blocked": (_port_blocked,),
    "missing-files": (_missing_files,),
    "endpoint-pinned": (_endpoint_pinned,),
    "load-balancer": (_load_balancer,),
    "managed-cluster": (_managed_cluster,),
}
