"""New certificates, kubeconfigs and ConfigMaps for another endpoint."""

from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial

from kubectl_etcd.commands.set_endpoint.observer import facts_of, visiting
from kubectl_etcd.commands.set_endpoint.plan import CERT_SANS, Move
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.nodes import CLUSTER_INFO, ENDPOINT, KUBE_PROXY, KUBELET_CONF, Node
from kubectl_etcd.engine.control import Control
from kubectl_etcd.hosts import jobs, safety_net
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.kube import leases, references
from kubectl_etcd.kube.api import Api, Json
from kubectl_etcd.node import certificates, kubeconfigs
from kubectl_etcd.observe import endpoint
from kubectl_etcd.observe.observer import WORKERS_AT_ONCE, Observer
from kubectl_etcd.support.process import TimedOut, last_lines
from kubectl_etcd.support.threads import spawn

# An API server reads its certificate again at least once a minute; a kubelet reports every 10 s.
RELOAD_SECONDS, HEARTBEAT_SECONDS = 90, 45
RETURN_SECONDS = 90


@dataclass(frozen=True)
class Mover:
    move: Move
    control: Control
    observer: Observer
    api: Api

    def certify(self, node: Node) -> None:
        old, facts = self.move.certificates.get(node.name), facts_of(self.move, node)
        # Whoever reaches it by an old name still can.
        names = list(
            dict.fromkeys(
                (*(old.names if old else ()), *self.observer.config.cert_sans, self.move.host)
            )
        )
        self.control.lock.check()
        with visiting(self.observer, self.move, node) as host:
            certificates.reissue(host, self.observer.config, node, names, facts.cri_socket)
            self._wait_until_it_presents(node, host)

    def _wait_until_it_presents(self, node: Node, host: Host) -> None:
        self.control.wait(
            f"{node.name} to present a certificate for {self.move.host}",
            lambda: endpoint.answerers(self.api, node.api_url, [host], 1, self.move.host),
            seconds=RELOAD_SECONDS,
        )

    def repoint(self, nodes: Sequence[Node]) -> None:
        for node in self.move.control_plane:  # an earlier run may have ended just after writing one
            with visiting(self.observer, self.move, node) as host:
                self._wait_until_it_presents(node, host)
        # The first one alone, so that a mistake costs one node. Then a few at a time.
        workers = [node for node in nodes[1:] if not node.is_control_plane]
        batches = [
            workers[at : at + WORKERS_AT_ONCE] for at in range(0, len(workers), WORKERS_AT_ONCE)
        ]
        for batch in [
            nodes[:1],
            *batches,
            *([node] for node in nodes[1:] if node.is_control_plane),
        ]:
            self.control.lock.check()
            outcomes = [spawn(partial(self._repoint, node)) for node in batch]
            wait(outcomes)  # for all, so that none is left between its two addresses
            for outcome in outcomes:
                outcome.result()

    def _repoint(self, node: Node) -> None:
        files, facts, api = self.move.stale_files(node), facts_of(self.move, node), self.api
        is_watched = KUBELET_CONF in files and node.ready
        with visiting(self.observer, self.move, node) as host:
            if is_watched and not facts.has_safety_net:
                kubeconfigs.arm_return(host, facts.kubeconfigs[KUBELET_CONF], RETURN_SECONDS)
            try:
                with safety_net.held_off(host):
                    self._set_server(host, files, self.move.url)
                    if is_watched:
                        before = leases.heartbeat(api, node.name)
                        self.control.wait(
                            f"{node.name}'s kubelet to report through {self.move.target.server}",
                            lambda: leases.heartbeat(api, node.name) != before,
                            seconds=HEARTBEAT_SECONDS,
                        )
                        self.control.persist(lambda: kubeconfigs.keep(host, self.move.url))
            except (TimedOut, Unreachable) as error:
                back = f" It goes back to its old address within {RETURN_SECONDS} s."
                raise Failure(f"{error}{back * is_watched}") from None
        self.control.note(f"{node.name}: {', '.join(path.rpartition('/')[2] for path in files)}")

    def _set_server(self, host: Host, files: list[str], server: str) -> None:
        kubeconfigs.start_repointing(host, files, server)
        if (state := self.control.follow(host, "the kubelet's restart")).code != 0:
            raise Failure(f"Repointing {host.name} failed: {last_lines(state.log, 3)}")
        self.control.persist(lambda: jobs.stop(host))

    def configure(self, place: str) -> None:
        def change(config: Json) -> None:
            if place == CERT_SANS:
                server = config["apiServer"] = config.get("apiServer") or {}
                names = (*(server.get("certSANs") or ()), *self.move.names_to_keep)
                server["certSANs"] = list(dict.fromkeys(names))
            else:
                config[ENDPOINT] = self.move.target.server

        self.control.lock.check()
        api = self.api
        if place == CLUSTER_INFO:
            references.repoint_cluster_info(api, self.move.url)
        elif place == KUBE_PROXY:
            references.repoint_kube_proxy(api, self.move.url)
        else:
            references.edit(api, references.KUBEADM_CONFIG, "ClusterConfiguration", change)
