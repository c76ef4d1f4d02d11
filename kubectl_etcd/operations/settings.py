"""Reads the nodes' settings, and decides once what each new node of an operation gets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from kubectl_etcd.core.addresses import API_PORT, split
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFailure
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.intent import Intent, Role, Swap
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.settings.choosing import Succession, control_plane
from kubectl_etcd.core.settings.model import NodeSettings, Tree
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import nodes
from kubectl_etcd.kube.api import SYSTEM, Api, ApiRefusal
from kubectl_etcd.kubeadm import dry_run, settings
from kubectl_etcd.kubeadm.kubectl import Client
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.support.threads import each, spawn

KUBELET_CONFIG = f"{SYSTEM}/configmaps/kubelet-config"


def api_port(cluster: Cluster) -> int:
    """A new API server listens where the others do."""
    urls = (seat.node.api_url for seat in cluster.seats if seat.node and seat.serves_api)
    return split(next(urls, ""), API_PORT)[1]


def kubelet_config(api: Api, hosts: Sequence[Host]) -> Tree | None:
    """Empty if its ConfigMap is missing, and None if that cannot be read."""
    try:
        found = api.find(KUBELET_CONFIG) or {}
    except ApiRefusal:
        answers = (Client(host, ADMIN_CONF).get(KUBELET_CONFIG) for host in hosts)
        if not (answer := next((a for a in answers if a.reason in ("", "NotFound")), None)):
            return None
        found = answer.body
    return settings.tree_in(found.get("data", {}).get("kubelet", "")) or {}


def with_settings(intent: Intent, survey: Survey, surveyor: Surveyor, session: Session) -> Intent:
    swaps = enumerate(intent.swaps)
    joins = {n: swap for n, swap in swaps if swap.new and Role.CONTROL_PLANE in swap.new.roles}
    proved = ((seat, survey.seat_host(seat)) for seat in control_plane(survey) if joins)
    hosts = {seat.address: surveyor.host(seat.address, facts) for seat, facts in proved if facts}
    if not hosts:
        return intent
    mirror_pods = spawn(lambda: nodes.mirror_pods(session.api))
    shared = spawn(lambda: kubelet_config(session.api, list(hosts.values())))
    own = {n: spawn(partial(_of_newcomer, survey, surveyor, swap)) for n, swap in joins.items()}
    seats = control_plane(survey)
    read = zip(seats, each(partial(_of_seat, survey, hosts), seats), strict=True)
    found = {
        seat.address: replace(node, mirror_pods=mirror_pods.result().get(seat.name, {}))
        for seat, node in read
    }
    successions = {
        n: Succession(survey, intent, swap, found, own[n].result(), shared.result())
        for n, swap in joins.items()
    }
    if paths := {path for succession in successions.values() for path in succession.choice.paths}:
        surveyor.paths |= paths
        survey = surveyor.survey(survey.cluster, newcomers=survey.newcomers)
    for n, succession in successions.items():
        intent = intent.with_arrival(n, replace(succession, survey=survey).arrival())
    return intent


def _of_newcomer(survey: Survey, surveyor: Surveyor, swap: Swap) -> NodeSettings:
    reached, config = surveyor.newcomer(survey, swap), survey.cluster.config
    if not (reached and config and swap.new and swap.new.address in reached[1].addresses):
        return NodeSettings()
    return settings.read(reached[0], config).node


def _of_seat(survey: Survey, hosts: Mapping[str, Host], seat: Seat) -> NodeSettings:
    config, report = survey.cluster.config, survey.report(seat.address)
    assert config is not None
    own = hosts.get(seat.address)
    reading = spawn(lambda: settings.read(own, config).node) if own else None
    # Its own kubeadm comes first, which is of the release that built it.
    built, failure = dict[str, Tree](), ""
    for address in sorted(hosts, key=lambda address: address != seat.address)[:2]:
        facts = survey.report(address)
        socket = "" if isinstance(facts, HostFailure) else facts.cri_socket
        node = dry_run.Identity(seat.name, seat.address, api_port(survey.cluster), socket)
        try:
            built, failure = dry_run.manifests(hosts[address], config, node), ""
            break
        except Failure as error:
            failure = failure or f"kubeadm builds no manifests to compare with, {error}"
    if not reading:
        why = report.message if isinstance(report, HostFailure) else "it is another machine now"
        return NodeSettings(built=built, failure=f"its host cannot be read ({why.rstrip('.')})")
    try:
        return replace(reading.result(), built=built, failure=failure)
    except Failure as error:
        return NodeSettings(built=built, failure=f"its host cannot be read ({error})")
