"""Resetting a host whose member is gone."""

from dataclasses import dataclass, replace

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Departure, Intent
from kubectl_etcd.core.model.nodes import STATE_DIR, Node
from kubectl_etcd.engine.control import Control
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.jobs import JOB_DIR
from kubectl_etcd.kube import nodes
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node import reset
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.balancer import Balancer
from kubectl_etcd.steps.keeping import Keeper
from kubectl_etcd.steps.members import Members
from kubectl_etcd.support.process import last_lines


@dataclass(frozen=True)
class Eraser:
    control: Control
    observer: Observer
    intent: Intent
    api: Api
    members: Members
    balancer: Balancer
    keeper: Keeper

    def erase(self, old: Departure, *, in_place: bool) -> None:
        facts = self.observer.seen.departing_host(old)
        if not facts:
            self.members.confirm_none_at((old.address,))
            self.control.reporter.instruct(
                f"On {old.name}, as root:",
                reset.by_hand(self.observer.config.pki_dir, old.data_dir),
            )
            self._wait_unconnected(old)
            return
        host = self.observer.host(old.address, facts)
        self.balancer.wait_until_it_lets_go(old)
        self.keeper.keep_settings(host, facts, old.name, self.observer.cluster.node(old.node_uid))
        self.keeper.pass_on(host, old.address, facts)
        if not host.is_through_pod:
            self.wipe(host, facts, old.data_dir, keep_addons=in_place)
            return
        server = next(
            (s.node.api_url for s in self.observer.cluster.cp_nodes if s.node and s.serves_api), ""
        )
        self._start(host, facts, old.data_dir, keep_addons=False, report_to=(old.name, server))
        self._wait_unconnected(old)
        blank = replace(facts, leftovers=(), runs_job=False, snapshots=(), kept_settings=())
        self.observer.write_off(old.address, blank)

    def erase_control_plane(self, old: Departure, *, in_place: bool) -> None:
        """With external etcd, where a member on the host is left alone."""
        facts = self.observer.seen.departing_host(old)
        assert facts is not None
        host = self.observer.host(old.address, facts)
        self.balancer.wait_until_it_lets_go(old)
        self.keeper.keep_settings(host, facts, old.name, self.observer.cluster.node(old.node_uid))
        if not facts.installations:
            self.keeper.pass_on(host, old.address, facts)
        self.wipe(host, facts, "", keep_addons=in_place)

    def delete_node(self, node: Node) -> None:
        nodes.delete(self.api, node)
        self.observer.forget_node(node)

    def _wait_unconnected(self, old: Departure) -> None:
        def outcome() -> str | None:
            found = nodes.named(self.api, [old.name])
            if found and found[0].reset_code is not None:
                return found[0].reset_code
            return None if any(node.ready for node in found) else "unknown"

        code = self.control.wait(f"the reset of {old.name}", outcome, pause=1)
        if code == "unknown":
            self.control.warn(f"{old.name}'s kubelet is silent; whether it is erased is not known.")
        elif code != "0":
            raise Failure(
                f"The reset of {old.name} failed. Its output is in {JOB_DIR}/job.log there."
            )

    def wipe(self, host: Host, facts: HostFacts, data_dir: str, *, keep_addons: bool) -> None:
        self._start(host, facts, data_dir, keep_addons=keep_addons)
        state = self.control.follow(host, "the reset")
        if state.code != 0:
            raise Failure(f"The reset of {facts.hostname} failed:\n{last_lines(state.log, 3)}")

    def _start(
        self,
        host: Host,
        facts: HostFacts,
        data_dir: str,
        *,
        keep_addons: bool,
        report_to: tuple[str, str] | None = None,
    ) -> None:
        """The only place where a node is reset. With no `data_dir`, its member is left alone."""
        if facts.runs_job:
            self.control.note(f"waiting for an earlier join or reset on {facts.hostname}")
            self.control.follow(host, "an earlier join or reset")
        if data_dir:
            self.members.confirm_none_at(facts.addresses)
        rivals = {old.address for old in self.intent.departures if old.was_rival}
        is_rival = any(
            at in rivals or self.observer.cluster.etcd.has_rival_at(at) for at in facts.addresses
        )
        aside = f"etcd-{self.observer.cluster.now:%Y%m%dT%H%M%SZ}" if is_rival and data_dir else ""
        if aside:
            self.control.note(f"any etcd data that it has is kept in {STATE_DIR}/{aside}")
        self.control.lock.check()
        reset.start(
            host,
            self.observer.config.pki_dir,
            data_dir,
            facts.cri_socket,
            keep_addons=keep_addons,
            aside=aside,
            report_to=report_to,
        )
