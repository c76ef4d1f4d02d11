"""`set-endpoint` as the engine sees it."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager

from kubectl_etcd.commands.set_endpoint.guards import MOVE_GUARDS, MoveCase
from kubectl_etcd.commands.set_endpoint.observer import MoveObserver
from kubectl_etcd.commands.set_endpoint.plan import (
    Certify,
    Configure,
    Repoint,
    cautions_about,
    plan_move,
)
from kubectl_etcd.commands.set_endpoint.steps import Mover
from kubectl_etcd.connect.access import Access
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.plan import Plan, Step
from kubectl_etcd.core.safety.case import intent_to_keep_members
from kubectl_etcd.engine import lock
from kubectl_etcd.engine.change import Change
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.lock import Held
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.reporter import Proposal, Reporter
from kubectl_etcd.engine.start import started
from kubectl_etcd.kube import permissions
from kubectl_etcd.observe.cluster import ClusterObserver
from kubectl_etcd.observe.observer import Observer


def set_endpoint(access: Access, options: Options, target: str, reporter: Reporter) -> str:
    with started(access, options, reporter) as (engine, clusters, cluster):
        return engine.run(_SetEndpoint(clusters, cluster, options, target))


class _SetEndpoint(Change[MoveCase]):
    guards = MOVE_GUARDS

    def __init__(
        self, clusters: ClusterObserver, cluster: Cluster, options: Options, target: str
    ) -> None:
        super().__init__("set-endpoint", target, *options.words)
        self._connections, self._target = clusters.connections, target
        self._observer = Observer(clusters, cluster, pods=True, dry_run=options.dry_run)
        self._moves = MoveObserver(self._observer, self._connections, target)
        self._intent = intent_to_keep_members(cluster, *self.words)
        self._move = self._moves.look(cluster)

    def observe(self) -> None:
        self._move = self._moves.look(self._observer.cluster_now())

    def plan(self) -> tuple[Plan, MoveCase]:
        plan = plan_move(self._move).without(self.done)
        return plan, MoveCase(self._move.observation, self._intent, plan, self._move)

    def cautions(self, case: MoveCase) -> Iterable[str]:
        return cautions_about(case.move)

    def nothing_to_do(self) -> str:
        return f"Nothing to do: all that can be reached names {self._target} already."

    def foresee(self, proposal: Proposal, reporter: Reporter) -> Proposal:
        if self._observer.cluster.config:
            actions = (step.action for step in proposal.plan.steps)
            permissions.require(self._connections.api, actions)
        return proposal

    def question(self) -> str:
        return f"Make {self._target} the endpoint of"

    def lock(self, reporter: Reporter) -> AbstractContextManager[Held]:
        self._moves.visit_workers_again()
        return lock.held(self._connections.etcd, self.words)

    def start(self, control: Control) -> None:
        self._connections.sweep_pods()

    def perform(self, step: Step, control: Control) -> None:
        mover = Mover(self._move, control, self._observer, self._connections.api)
        match step:
            case Certify():
                mover.certify(step.node)
            case Repoint():
                mover.repoint(step.nodes)
            case Configure():
                mover.configure(step.place)
            case _:
                raise NotImplementedError(step.action)

    def conclude(self, control: Control, finished: Sequence[Step]) -> str:
        api, move = self._connections.api, self._move
        text = f"The endpoint is {move.target.server}."
        if not move.is_stale(api.server):
            return text
        words = ("kubectl", "config", "set-cluster", api.kubeconfig.cluster, "--server", move.url)
        files = f"KUBECONFIG={shlex.quote(api.kubeconfig.paths)}"
        return f"{text} To use it yourself:\n  {files} {shlex.join(words)}"
