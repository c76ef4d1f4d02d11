"""Keeping a host's settings and its snapshot on another, before it is erased."""

from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.model.nodes import Node
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.snapshots import snapshot_keeper
from kubectl_etcd.engine.control import Control
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.node import kept_settings, settings, snapshots
from kubectl_etcd.node.paths import SETTINGS_DIR
from kubectl_etcd.observe.observer import Observer


def whereabouts(observation: Observation, intent: Intent) -> str:
    """As the last look found them."""
    own = (
        (at, file) for at, file in _kept(observation, intent) if file.endswith(f"-{intent.id}.tar")
    )
    return "".join(
        f"\n{file.rpartition('-')[0]}'s settings are kept in {at}:{SETTINGS_DIR}/{file}"
        for at, file in own
    )


def _kept(observation: Observation, intent: Intent) -> Iterator[tuple[str, str]]:
    names = {old.address: old.name for old in intent.departures}
    names |= {cp_node.address: cp_node.name for cp_node in observation.cluster.cp_nodes}
    for address, facts in observation.hosts.items():
        for file in facts.kept_settings if isinstance(facts, HostFacts) else ():
            yield names.get(address, address), file


@dataclass(frozen=True)
class Keeper:
    control: Control
    observer: Observer
    intent: Intent
    needs_snapshot: bool

    def keep_settings(self, host: Host, facts: HostFacts, name: str, node: Node | None) -> None:
        """Only once, since a second try may find the host half erased."""
        file = f"{name.replace('/', '_')}-{self.intent.id}.tar"
        if any(file == found for _, found in _kept(self.observer.seen, self.intent)):
            return
        contents = settings.read(host, self.observer.config).files
        keeper = self._keeper(facts) or host  # a reset spares that folder
        kept_settings.keep(
            keeper, file, kept_settings.archive(name, contents, node, self.observer.cluster.now)
        )
        self.control.note(f"kept {name}'s settings in {keeper.name}:{SETTINGS_DIR}/{file}")

    def _pass_settings_on(self, host: Host, facts: HostFacts) -> None:
        if facts.kept_settings and (keeper := self._keeper(facts)):
            kept_settings.pass_on(host, keeper, facts.kept_settings)

    def _keeper(self, but: HostFacts) -> Host | None:
        """The host with this operation's snapshot, or else any other that stays."""
        observation, leaving = self.observer.seen, {old.address for old in self.intent.departures}
        proved = (
            (cp_node, observation.proved_host(cp_node)) for cp_node in observation.cluster.cp_nodes
        )
        others = [(s, facts) for s, facts in proved if facts and s.address not in but.addresses]
        first = snapshot_keeper(observation, self.intent)
        others.sort(key=lambda o: max(o[1].snapshots, default=""), reverse=True)
        others.sort(key=lambda o: (o[0].address in leaving, not (o[1].snapshots or o[0] == first)))
        return next((self.observer.host(cp_node.address, facts) for cp_node, facts in others), None)

    def pass_on(self, host: Host, address: str, facts: HostFacts) -> None:
        self._pass_settings_on(host, facts)
        if not facts.snapshots:
            return
        newest = max(facts.snapshots)
        others = (
            self.observer.seen.proved_host(s)
            for s in self.observer.cluster.cp_nodes
            if s.address != address
        )
        if all(name < newest for other in others if other for name in other.snapshots):
            keeper = snapshot_keeper(self.observer.seen, self.intent, but=address)
            kept = self.observer.seen.proved_host(keeper) if keeper else None
            if keeper and kept:
                snapshots.pass_on(
                    host, self.observer.host(keeper.address, kept), newest, self.control.timeout
                )
                self.control.note(f"copied the snapshot {newest} on to {keeper.name}")
            elif self.needs_snapshot:
                raise Failure(
                    f"{facts.hostname} has the latest snapshot, and no host that stays can take "
                    "it. Make room on one, or add --no-snapshot to do without."
                )
        snapshots.discard(host)
