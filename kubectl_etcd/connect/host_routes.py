"""Chooses how each host is reached: this machine or SSH, and else a pod."""

from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.hosts import NO_ACCESS, UNTRIED, HostFailure, Obstacle
from kubectl_etcd.core.model.nodes import Node
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.hosts.pod import PodHost
from kubectl_etcd.kube.host_pods import NotStarted

# A kubelet that uses its own node's API server hears of no pod while that node's member is dead.
START_SECONDS, DOUBTFUL_START_SECONDS = 45, 8


class HostRoutes:
    def __init__(self, connections: Connections, *, pods: bool, dry_run: bool) -> None:
        self._ssh = connections.ssh
        self._pods = connections.host_pods if pods and connections.access.allows_pods else None
        self._dry_run = dry_run
        self._ssh_failures: dict[str, Unreachable] = {}

    @property
    def exist(self) -> bool:
        return bool(self._ssh or self._pods)

    def of_newcomer(self, destination: str) -> Host:
        if not self._ssh:
            raise Unreachable(Obstacle.DENIED, "a pod reaches only Nodes, and SSH is not allowed.")
        return self._ssh.named(destination)

    def of_node(self, cluster: Cluster, name: str, address: str) -> Host:
        connector = self._ssh
        node = next(
            (n for n in cluster.nodes if n.name == name and address in n.all_addresses), None
        )
        if connector and address not in self._ssh_failures:
            try:
                return connector.of_node(name, address)
            except Unreachable as failure:
                if not self._pods or not node:
                    raise
                self._ssh_failures[address] = failure
        if not self._pods:
            raise _as_error(NO_ACCESS)
        if not node:
            raise Unreachable(Obstacle.SILENT, f"{name} has no Node, so no pod can reach it.")
        try:
            return self._through_pod(cluster, node)
        except Failure as error:
            if isinstance(error, Unreachable):
                raise
            obstacle = Obstacle.SILENT if isinstance(error, NotStarted) else Obstacle.DENIED
            ssh = self._ssh_failures.get(address)
            raise Unreachable(obstacle, f"{error}{f'; and {ssh}' if ssh else '.'}") from error

    def _through_pod(self, cluster: Cluster, node: Node) -> Host:
        assert self._pods is not None
        cp_node = next((cp_node for cp_node in cluster.cp_nodes if cp_node.node == node), None)
        is_sound = cp_node.is_healthy_voter if cp_node else node.ready
        may_be_up = node.ready and (node.is_up or not node.pods)
        if not is_sound and not may_be_up and not self._pods.has(node):
            raise NotStarted(f"{node.name} is down, so no pod can reach it")
        if self._dry_run:
            raise _as_error(UNTRIED)
        seconds = START_SECONDS if is_sound else DOUBTFUL_START_SECONDS
        return PodHost(node.name, self._pods.entrance(node, seconds))


def _as_error(failure: HostFailure) -> Unreachable:
    return Unreachable(failure.obstacle, failure.message)
