"""From a survey and what was read of each node, to what one new node gets."""

import ipaddress
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kubectl_etcd.core.addresses import is_ip
from kubectl_etcd.core.drift import STORAGE_FLAGS
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Arrival, Intent, Swap
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.nodes import ENDPOINT, KubeadmConfig
from kubectl_etcd.core.settings import beyond
from kubectl_etcd.core.settings.applying import lacking
from kubectl_etcd.core.settings.carrying import Choice
from kubectl_etcd.core.settings.model import KUBELET, Carried, NodeSettings, Omission, Tree
from kubectl_etcd.core.settings.renaming import counterpart
from kubectl_etcd.core.settings.sources import Source
from kubectl_etcd.core.settings.words import describe
from kubectl_etcd.core.survey import Survey


def control_plane(survey: Survey) -> list[Seat]:
    """A stacked member whose Node is gone may still have its host."""
    return [
        seat
        for seat in survey.cluster.seats
        if (seat.node.is_control_plane if seat.node else seat.is_stacked and survey.seat_host(seat))
    ]


@dataclass(frozen=True)
class Succession:
    survey: Survey
    intent: Intent
    swap: Swap
    # By each seat's address.
    nodes: Mapping[str, NodeSettings]
    # What the new host has already.
    own: NodeSettings
    # That of the ConfigMap kubelet-config.
    kubelet_config: Tree | None

    @property
    def _new(self) -> Arrival:
        assert self.swap.new is not None
        return self.swap.new

    @property
    def _config(self) -> KubeadmConfig:
        assert self.survey.cluster.config is not None
        return self.survey.cluster.config

    @property
    def _old(self) -> Seat | None:
        seats, old = control_plane(self.survey), self.swap.old
        return next((seat for seat in seats if old and seat.address == old.address), None)

    @property
    def _peers(self) -> list[Seat]:
        cluster = self.survey.cluster
        seats = (seat for seat in control_plane(self.survey) if seat != self._old)
        return [s for s in seats if not (s.member and self.intent.brought(s.member, cluster.etcd))]

    @property
    def choice(self) -> Choice:
        survey, old = self.survey, self.swap.old
        hosts = {seat.name: survey.seat_host(seat) for seat in control_plane(survey)}
        if isinstance(heir := survey.report_on_newcomer(self.swap), HostFacts):
            hosts[""] = heir
        return Choice(
            self._config,
            self.kubelet_config,
            self._new.label,
            self._source(self._old) if self._old else None,
            [self._source(seat) for seat in self._peers],
            self.own.kubelet,
            is_old_reset_first=bool(
                old and (self.swap.in_place or not survey.cluster.is_alive(old))
            ),
            is_new_reset_first=not isinstance(heir, HostFacts) or bool(heir.leftovers),
            files={name: facts.files for name, facts in hosts.items() if facts},
        )

    def arrival(self) -> Arrival:
        choice, new = self.choice, self._new
        carried = choice.carried()
        member = self.intent.newcomer(new, self.survey.cluster.etcd)
        serving = [p for p, s in zip(choice.peers, self._peers, strict=True) if s.serves_api]
        old = self._old.node if self._old else None
        is_reached = bool(self._old and self.survey.seat_host(self._old))
        omissions = (
            *beyond.of_storage(choice, carried, serving),
            *beyond.of_unread(choice, is_reached=is_reached),
            *beyond.of_copies(choice),
            *beyond.of_certificate(choice, self._addresses(None)),
            *(beyond.of_node(choice, old, new) if old and not self.swap.in_place else ()),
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

    def _source(self, seat: Seat) -> Source:
        new, node = self._new, self.nodes.get(seat.address, NodeSettings())
        facts, heir = self.survey.seat_host(seat), self.survey.report_on_newcomer(self.swap)
        if not isinstance(heir, HostFacts):
            return Source(seat.name, node, address=seat.address)
        theirs = self._own_addresses(seat)
        free = set(heir.addresses) - self._addresses(None) - {new.address}
        matches = {at: at if at in heir.addresses else counterpart(at, free) for at in theirs}
        matches[seat.address] = new.address
        names = {facts.hostname: heir.hostname} if facts else {}
        renames = {**names, seat.name: new.name, **matches}
        source = Source(
            seat.name,
            node,
            {old: now for old, now in renames.items() if now and now != old},
            tuple(at for at, match in matches.items() if not match),
            is_same_machine=self.swap.in_place and seat == self._old,
            address=seat.address,
        )
        if seat.node and node.kubelet.config is None:
            shown = {(KUBELET, "flags", "max-pods"): [str(seat.node.max_pods)]}
            if (node_ip := next(filter(is_ip, seat.node.addresses), None)) != seat.address:
                shown[KUBELET, "flags", "node-ip"] = [node_ip or "0"]
            source = replace(source, shown={p: v for p, v in shown.items() if v != ["0"]})
        return source

    def _addresses(self, seat: Seat | None) -> set[str]:
        """With no seat: those that belong to no one node, such as the endpoint's."""
        if seat:
            facts = self.survey.seat_host(seat)
            return set(filter(is_ip, (*seat.all_addresses, *(facts.addresses if facts else ()))))
        seats, endpoint = control_plane(self.survey), self.survey.cluster.reference(ENDPOINT)
        held = Counter(address for each in seats for address in self._addresses(each))
        hosts = filter(None, map(self.survey.seat_host, seats))
        floating = (addon.floating_address for host in hosts for addon in host.addons)
        return {
            *(address for address, holders in held.items() if holders > 1),
            *(endpoint.addresses if endpoint else ()),
            *filter(None, floating),
        }

    def _own_addresses(self, seat: Seat) -> list[str]:
        own = self._addresses(seat) - self._addresses(None)
        return sorted(at for at in own if not ipaddress.ip_address(at).is_link_local)


def _without(carried: Carried, lines: list[str], reason: str, cure: str) -> Carried:
    storage = tuple(f"--{flag}" for flag in STORAGE_FLAGS)
    omissions = (
        Omission(line, reason, cure, not any(flag in line for flag in storage)) for line in lines
    )
    return Carried(carried.origin, omissions=(*omissions, *carried.omissions))
