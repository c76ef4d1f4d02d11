"""Giving kubeadm-config, and each API server in turn, a new list of members."""

from collections.abc import Mapping
from functools import partial

from kubectl_etcd.core.addresses import split
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.external.planner import about_to_leave
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.nodes import API_SERVER
from kubectl_etcd.core.plan import Step
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.kube import nodes, references
from kubectl_etcd.kube.api import Json
from kubectl_etcd.kubeadm import api_server
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import balancer
from kubectl_etcd.operations.steps.membership import TryAgain
from kubectl_etcd.support.process import TimedOut

RESTART_SECONDS = 180


def repoint(run: Run, step: Step) -> None:
    old = about_to_leave(run.cluster, run.intent.swaps[step.swap])
    pending = servers.pending(run.cluster, run.intent.departures, old)
    if values := pending.pop(servers.CONFIG, None):
        run.check_lock()
        change = partial(_reconfigure, values)
        references.edit(run.session.api, references.KUBEADM_CONFIG, "ClusterConfiguration", change)
        run.reporter.note(servers.CONFIG)
    serving = [seat for seat in run.cluster.seats if seat.serves_api]
    for seat in (seat for seat in serving if seat.name in pending):
        others = [other.node for other in serving if other != seat and other.node]
        if others and not any(
            nodes.probed(run.session.api, n, 2).api_is_ready is not False for n in others
        ):
            raise TryAgain("no other API server is ready.")
        _restart(run, seat, pending[seat.name])
        if others:
            balancer.sees(run, seat.address)
        run.reporter.note(f"{seat.name}'s API server")


def _reconfigure(values: Mapping[str, str], config: Json) -> None:
    if servers.SERVERS in values:
        config["etcd"]["external"]["endpoints"] = values[servers.SERVERS].split(",")
    extra = (config.get("apiServer") or {}).get("extraArgs") or {}
    if isinstance(extra, dict):
        extra |= {flag: value for flag, value in values.items() if flag in extra}
    else:
        for entry in extra:
            entry["value"] = values.get(entry["name"], entry["value"])


def _restart(run: Run, seat: Seat, values: Mapping[str, str]) -> None:
    facts, api = run.survey.seat_host(seat), run.session.api
    if not facts or not seat.node:
        raise TryAgain(f"{seat.name}'s host cannot be reached.")
    host, port = run.surveyor.host(seat.address, facts), split(seat.node.api_url)[1]
    before = api_server.manifest_of(host)

    def serves() -> bool:
        node = next((n for n in nodes.control_plane(api) if n.name == seat.name), None)
        pod = node.pods.get(API_SERVER) if node else None
        if not node or not pod or any(pod.flag(flag) != new for flag, new in values.items()):
            return False
        asked = nodes.probed(api, node, 2).api_is_ready
        return pod.ready if asked is None else asked

    run.check_lock()
    after, url = api_server.with_flags(before, values), seat.node.api_url
    run.persist(lambda: api_server.arm_return(host, before, after, url, RESTART_SECONDS + 30))
    try:
        with safety_net.held_off(host):
            run.persist(lambda: api_server.install(host, after, port))
            run.wait(f"{seat.name}'s API server", serves, 1, RESTART_SECONDS)
    except TimedOut as error:
        run.persist(lambda: api_server.install(host, before, port))
        raise Failure(f"{error} It has its old list back.") from None
    run.persist(lambda: safety_net.disarm(host))
