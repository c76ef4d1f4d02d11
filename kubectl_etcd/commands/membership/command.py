"""Finds what the request means, and has the engine carry it out."""

from kubectl_etcd.commands.membership import corrupt, sentences
from kubectl_etcd.commands.membership.change import ChangeNodes
from kubectl_etcd.commands.membership.plan.corrupt import corrupt_target
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Request
from kubectl_etcd.core.safety.verdicts import Refused
from kubectl_etcd.core.words import command
from kubectl_etcd.engine.loop import Engine
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.engine.start import started
from kubectl_etcd.hosts.connector import check_destination
from kubectl_etcd.observe.cluster import ClusterObserver


def change(access: Access, options: Options, request: Request, reporter: Reporter) -> str:
    """Returns the closing sentence."""
    for host in filter(None, (node_request.host for node_request in request.node_requests)):
        check_destination(host)
    with started(access, options, reporter) as (engine, clusters, cluster):
        if not (target := corrupt_target(cluster, request)):
            return _change(engine, clusters, cluster, request)
        cure = corrupt.LeaveCorrupt(clusters, cluster, options, request, target)
        sentence = engine.run(cure)
        if options.dry_run:
            return sentence
        try:
            return _change(engine, clusters, clusters.observe(), cure.rest)
        except (Refused, BadInput) as error:  # their exit codes promise that nothing was changed
            again = command(*cure.rest.words, *options.flags)
            raise Failure(f"{error}\n\n{sentence} To continue:\n  {again}") from error


def _change(engine: Engine, clusters: ClusterObserver, cluster: Cluster, request: Request) -> str:
    change = ChangeNodes(clusters, cluster, engine.options, request)
    if change.intent.finished_at:
        return sentences.already_finished(change.intent)
    change.look_first(engine.reporter)
    return engine.run(change)
