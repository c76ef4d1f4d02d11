"""set-endpoint."""

import contextlib
import shlex
from collections.abc import Iterator
from concurrent.futures import wait
from dataclasses import replace
from functools import partial

from kubectl_etcd.core.addresses import split
from kubectl_etcd.core.audit import API_CERTIFICATE
from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.endpoint import CERT_SANS, SETTINGS, Move, cautions_about, plan_move
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.guards import judge_by
from kubectl_etcd.core.guards.moving import MOVE_GUARDS, MoveCase
from kubectl_etcd.core.hosts import HostFacts, Link
from kubectl_etcd.core.members import Certificate
from kubectl_etcd.core.nodes import CLUSTER_INFO, ENDPOINT, KUBE_PROXY, KUBELET_CONF, Node
from kubectl_etcd.core.plan import Action
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.core.words import command
from kubectl_etcd.hosts import jobs, safety_net
from kubectl_etcd.hosts.host import Host, ProvenHost, Unreachable
from kubectl_etcd.kube import leases, permissions, references
from kubectl_etcd.kube.api import Json
from kubectl_etcd.kubeadm import certificates, kubeconfigs
from kubectl_etcd.operations import endpoint, lock
from kubectl_etcd.operations.consent import DRY_RUN, first_look, seek_consent
from kubectl_etcd.operations.links import try_links
from kubectl_etcd.operations.options import Access, Conduct
from kubectl_etcd.operations.reporter import Proposal, Reporter
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.sequence import Performers, perform_all
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.surveyor import WORKERS_AT_ONCE, Surveyor
from kubectl_etcd.support.process import TimedOut, last_lines
from kubectl_etcd.support.threads import each, spawn

# An API server reads its certificate again at least once a minute; a kubelet reports every 10 s.
RELOAD_SECONDS, HEARTBEAT_SECONDS = 90, 45
RETURN_SECONDS = 90


def set_endpoint(access: Access, conduct: Conduct, target: str, reporter: Reporter) -> str:
    words = ("set-endpoint", target, *conduct.words)
    with Session(access, for_change=True) as session:
        cluster = first_look(session, reporter)
        surveyor = Surveyor(session, pods=True, dry_run=conduct.dry_run)
        run = Run.unrecorded(session, surveyor, reporter, conduct, cluster, *words)
        move = _look(run, cluster, target)
        proposal = _propose(run, move)
        if not proposal.plan.steps and not refusals(proposal.verdicts):
            return f"Nothing to do: all that can be reached names {target} already."
        if cluster.config:
            permissions.require(session.api, (step.action for step in proposal.plan.steps))
        if not seek_consent(session, reporter, conduct, proposal, f"Make {target} the endpoint of"):
            return DRY_RUN
        with lock.held(session, words) as run.lock:
            surveyor.look_for_workers_again()
            move = _look(run, session.observe(), target)
            if refusals((proposal := _propose(run, move)).verdicts):
                raise Refused(proposal.verdicts)
            run.sweep_pods()
            perform: Performers = {
                Action.CERTIFY: lambda step: _certify(run, move, move.control_plane[step.swap]),
                Action.REPOINT: lambda _: _repoint_all(run, move),
                Action.CONFIGURE: lambda step: _configure(run, move, SETTINGS[step.swap]),
            }
            perform_all(reporter, proposal.plan.steps, perform, command(*words, *conduct.flags))
        return _conclusion(run, move)


def _look(run: Run, cluster: Cluster, target: str) -> Move:
    survey = run.surveyor.survey(cluster)
    move = Move(survey, references.reference(ENDPOINT, target))
    if not survey.is_wanted:
        return move
    run.survey = survey = run.surveyor.with_worker_hosts(survey)
    move, hosts = replace(move, survey=survey), run.surveyor.seat_hosts(survey).values()
    answers = endpoint.answerers(run.session.api, target, hosts, 2, endpoint.COMMON_NAME)

    def blocked(node: Node) -> dict[Link, str]:
        link = Link(node.name, "the API", *split(target))
        with _visiting(run, move, node) as host:
            return try_links([link], {node.name: host})

    def certificate(node: Node) -> Certificate | None:
        with _visiting(run, move, node) as host:
            return certificates.read(host, run.config.pki_dir).get(API_CERTIFICATE)

    stale = [node for node in move.stale_nodes if move.facts(node)] if answers else []
    failures = {
        link: why for part in each(blocked, stale, WORKERS_AT_ONCE) for link, why in part.items()
    }
    proved = [node for node in move.control_plane if move.facts(node)]
    found = zip(proved, each(certificate, proved), strict=True)
    is_unknown = not answers and survey.has_untried_hosts
    return Move(
        replace(survey, blocked=failures, endpoint_answers=None if is_unknown else bool(answers)),
        move.target,
        {node.name: own for node, own in found if own},
    )


@contextlib.contextmanager
def _visiting(run: Run, move: Move, node: Node) -> Iterator[Host]:
    facts = _facts(move, node)
    with run.surveyor.visiting(move.survey.cluster, node) as reach:
        yield ProvenHost(reach(), facts.machine_id, node.address)


def _facts(move: Move, node: Node) -> HostFacts:
    if not (facts := move.facts(node)):
        raise Failure(
            f"{node.name}'s host was not reached, or is another machine. Mend the access."
        )
    return facts


def _propose(run: Run, move: Move) -> Proposal:
    case = MoveCase(move.survey, run.intent, plan_move(move), move)
    verdicts = judge_by(MOVE_GUARDS, case, run.conduct.accepted)
    return Proposal(case.plan, verdicts, tuple(cautions_about(move)))


def _certify(run: Run, move: Move, node: Node) -> None:
    old, facts = move.certificates.get(node.name), _facts(move, node)
    # Whoever reaches it by an old name still can.
    names = list(dict.fromkeys((*(old.names if old else ()), *run.config.cert_sans, move.host)))
    run.check_lock()
    with _visiting(run, move, node) as host:
        certificates.reissue(host, run.config, node, names, facts.cri_socket)
        _wait_until_it_presents(run, move, node, host)


def _wait_until_it_presents(run: Run, move: Move, node: Node, host: Host) -> None:
    run.wait(
        f"{node.name} to present a certificate for {move.host}",
        lambda: endpoint.answerers(run.session.api, node.api_url, [host], 1, move.host),
        seconds=RELOAD_SECONDS,
    )


def _repoint_all(run: Run, move: Move) -> None:
    for node in move.control_plane:  # an earlier run may have ended just after writing one
        with _visiting(run, move, node) as host:
            _wait_until_it_presents(run, move, node, host)
    # The first one alone, so that a mistake costs one node. Then a few at a time.
    nodes = move.stale_nodes
    workers = [node for node in nodes[1:] if not node.is_control_plane]
    batches = [workers[at : at + WORKERS_AT_ONCE] for at in range(0, len(workers), WORKERS_AT_ONCE)]
    for batch in [nodes[:1], *batches, *([node] for node in nodes[1:] if node.is_control_plane)]:
        run.check_lock()
        outcomes = [spawn(partial(_repoint, run, move, node)) for node in batch]
        wait(outcomes)  # for all, so that none is left between its two addresses
        for outcome in outcomes:
            outcome.result()


def _repoint(run: Run, move: Move, node: Node) -> None:
    files, facts, api = move.stale_files(node), _facts(move, node), run.session.api
    is_watched = KUBELET_CONF in files and node.ready
    with _visiting(run, move, node) as host:
        if is_watched and not facts.has_safety_net:
            kubeconfigs.arm_return(host, facts.kubeconfigs[KUBELET_CONF], RETURN_SECONDS)
        try:
            with safety_net.held_off(host):
                _set_server(run, host, files, move.url)
                if is_watched:
                    before = leases.heartbeat(api, node.name)
                    run.wait(
                        f"{node.name}'s kubelet to report through {move.target.server}",
                        lambda: leases.heartbeat(api, node.name) != before,
                        seconds=HEARTBEAT_SECONDS,
                    )
                    run.persist(lambda: kubeconfigs.keep(host, move.url))
        except (TimedOut, Unreachable) as error:
            back = f" It goes back to its old address within {RETURN_SECONDS} s."
            raise Failure(f"{error}{back * is_watched}") from None
    run.reporter.note(f"{node.name}: {', '.join(path.rpartition('/')[2] for path in files)}")


def _set_server(run: Run, host: Host, files: list[str], server: str) -> None:
    kubeconfigs.start_repointing(host, files, server)
    if (state := run.follow(host, "the kubelet's restart")).code != 0:
        raise Failure(f"Repointing {host.name} failed: {last_lines(state.log, 3)}")
    run.persist(lambda: jobs.stop(host))


def _configure(run: Run, move: Move, place: str) -> None:
    def change(config: Json) -> None:
        if place == CERT_SANS:
            server = config["apiServer"] = config.get("apiServer") or {}
            names = (*(server.get("certSANs") or ()), *move.names_to_keep)
            server["certSANs"] = list(dict.fromkeys(names))
        else:
            config[ENDPOINT] = move.target.server

    run.check_lock()
    api = run.session.api
    if place == CLUSTER_INFO:
        references.repoint_cluster_info(api, move.url)
    elif place == KUBE_PROXY:
        references.repoint_kube_proxy(api, move.url)
    else:
        references.edit(api, references.KUBEADM_CONFIG, "ClusterConfiguration", change)


def _conclusion(run: Run, move: Move) -> str:
    api, text = run.session.api, f"The endpoint is {move.target.server}."
    if not move.is_stale(api.server):
        return text
    words = ("kubectl", "config", "set-cluster", api.kubeconfig.cluster, "--server", move.url)
    files = f"KUBECONFIG={shlex.quote(api.kubeconfig.paths)}"
    return f"{text} To use it yourself:\n  {files} {shlex.join(words)}"
