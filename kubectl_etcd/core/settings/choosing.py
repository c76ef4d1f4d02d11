"""From an observation and what was read of each node, to what one new node gets."""

import ipaddress
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kubectl_etcd.core.drift import STORAGE_FLAGS
from kubectl_etcd.core.model.addresses import is_ip
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Arrival, Intent, Replacement
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.nodes import ENDPOINT, KubeadmConfig
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.settings import beyond
from kubectl_etcd.core.settings.applying import lacking
from kubectl_etcd.core.settings.carrying import Choice
from kubectl_etcd.core.settings.model import KUBELET, Carried, NodeSettings, Omission, Tree
from kubectl_etcd.core.settings.renaming import counterpart
from kubectl_etcd.core.settings.sources import Source
from kubectl_etcd.core.settings.words import describe


def control_plane(observation: Observation) -> list[ControlPlaneNode]:
    """A stacked member whose Node is gone may still have its host."""
    return [
        cp_node
        for cp_node in observation.cluster.cp_nodes
        if (
            cp_node.node.is_control_plane
            if cp_node.node
            else cp_node.is_stacked and observation.proved_host(cp_node)
        )
    ]


@dataclass(frozen=True)
class Succession:
    observation: Observation
    intent: Intent
    replacement: Replacement
    # By each node's address.
    nodes: Mapping[str, NodeSettings]
    # What the new host has already.
    own: NodeSettings
    # That of the ConfigMap kubelet-config.
    kubelet_config: Tree | None

    @property
    def _new(self) -> Arrival:
        assert self.replacement.new is not None
        return self.replacement.new

    @property
    def _config(self) -> KubeadmConfig:
        assert self.observation.cluster.config is not None
        return self.observation.cluster.config

    @property
    def _old(self) -> ControlPlaneNode | None:
        cp_nodes, old = control_plane(self.observation), self.replacement.old
        return next(
            (cp_node for cp_node in cp_nodes if old and cp_node.address == old.address), None
        )

    @property
    def _peers(self) -> list[ControlPlaneNode]:
        cluster = self.observation.cluster
        cp_nodes = (cp_node for cp_node in control_plane(self.observation) if cp_node != self._old)
        return [
            s for s in cp_nodes if not (s.member and self.intent.brought(s.member, cluster.etcd))
        ]

    @property
    def choice(self) -> Choice:
        observation, old = self.observation, self.replacement.old
        hosts = {
            cp_node.name: observation.proved_host(cp_node) for cp_node in control_plane(observation)
        }
        if isinstance(successor := observation.report_on_newcomer(self.replacement), HostFacts):
            hosts[""] = successor
        return Choice(
            self._config,
            self.kubelet_config,
            self._new.label,
            self._source(self._old) if self._old else None,
            [self._source(cp_node) for cp_node in self._peers],
            self.own.kubelet,
            is_old_reset_first=bool(
                old and (self.replacement.in_place or not observation.cluster.is_alive(old))
            ),
            is_new_reset_first=not isinstance(successor, HostFacts) or bool(successor.leftovers),
            files={name: facts.files for name, facts in hosts.items() if facts},
        )

    def arrival(self) -> Arrival:
        choice, new = self.choice, self._new
        carried = choice.carried()
        member = self.intent.newcomer(new, self.observation.cluster.etcd)
        serving = [p for p, s in zip(choice.peers, self._peers, strict=True) if s.serves_api]
        old = self._old.node if self._old else None
        is_reached = bool(self._old and self.observation.proved_host(self._old))
        omissions = (
            *beyond.of_storage(choice, carried, serving),
            *beyond.of_unread(choice, is_reached=is_reached),
            *beyond.of_copies(choice),
            *beyond.of_certificate(choice, self._addresses(None)),
            *(beyond.of_node(choice, old, new) if old and not self.replacement.in_place else ()),
        )
        if not new.host:
            lines = [describe(*setting) for setting in carried.settings.items()]
            lines += (copy.path for copy in carried.copies)
            cure = "Name the new host, so that the plugin runs the join"
            carried = _without(carried, lines, "a join that you run does not bring it", cure)
        elif member and not member.is_learner and not self.intent.is_external:
            reason, cure = f"{new.label} has joined without it", f"Give it to {new.label}"
            carried = _without(carried, lacking(carried, self.own), reason, cure)
        return replace(new, carried=replace(carried, omissions=(*carried.omissions, *omissions)))

    def _source(self, cp_node: ControlPlaneNode) -> Source:
        new, node = self._new, self.nodes.get(cp_node.address, NodeSettings())
        facts, successor = (
            self.observation.proved_host(cp_node),
            self.observation.report_on_newcomer(self.replacement),
        )
        if not isinstance(successor, HostFacts):
            return Source(cp_node.name, node, address=cp_node.address)
        theirs = self._own_addresses(cp_node)
        free = set(successor.addresses) - self._addresses(None) - {new.address}
        matches = {at: at if at in successor.addresses else counterpart(at, free) for at in theirs}
        matches[cp_node.address] = new.address
        names = {facts.hostname: successor.hostname} if facts else {}
        renames = {**names, cp_node.name: new.name, **matches}
        source = Source(
            cp_node.name,
            node,
            {old: now for old, now in renames.items() if now and now != old},
            tuple(at for at, match in matches.items() if not match),
            is_same_machine=self.replacement.in_place and cp_node == self._old,
            address=cp_node.address,
        )
        if cp_node.node and node.kubelet.config is None:
            shown = {(KUBELET, "flags", "max-pods"): [str(cp_node.node.max_pods)]}
            if (node_ip := next(filter(is_ip, cp_node.node.addresses), None)) != cp_node.address:
                shown[KUBELET, "flags", "node-ip"] = [node_ip or "0"]
            source = replace(source, shown={p: v for p, v in shown.items() if v != ["0"]})
        return source

    def _addresses(self, cp_node: ControlPlaneNode | None) -> set[str]:
        """With no node: those that belong to no one node, such as the endpoint's."""
        if cp_node:
            facts = self.observation.proved_host(cp_node)
            return set(filter(is_ip, (*cp_node.all_addresses, *(facts.addresses if facts else ()))))
        cp_nodes, endpoint = (
            control_plane(self.observation),
            self.observation.cluster.reference(ENDPOINT),
        )
        held = Counter(address for each in cp_nodes for address in self._addresses(each))
        hosts = filter(None, map(self.observation.proved_host, cp_nodes))
        floating = (addon.floating_address for host in hosts for addon in host.addons)
        return {
            *(address for address, holders in held.items() if holders > 1),
            *(endpoint.addresses if endpoint else ()),
            *filter(None, floating),
        }

    def _own_addresses(self, cp_node: ControlPlaneNode) -> list[str]:
        own = self._addresses(cp_node) - self._addresses(None)
        return sorted(at for at in own if not ipaddress.ip_address(at).is_link_local)


def _without(carried: Carried, lines: list[str], reason: str, cure: str) -> Carried:
    storage = tuple(f"--{flag}" for flag in STORAGE_FLAGS)
    omissions = (
        Omission(line, reason, cure, not any(flag in line for flag in storage)) for line in lines
    )
    return Carried(carried.origin, omissions=(*omissions, *carried.omissions))
