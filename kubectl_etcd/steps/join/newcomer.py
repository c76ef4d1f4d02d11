"""One arrival of a run, and what every part of its join needs to know."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from kubectl_etcd.core.inheritance import donor_for
from kubectl_etcd.core.model.addresses import split, url
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Arrival, Intent, Replacement, Stage
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.core.settings import applying
from kubectl_etcd.core.settings.copies import holder_of
from kubectl_etcd.core.settings.model import Carried, Copy, Tree
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.records import Record
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.kube import tokens
from kubectl_etcd.kube.api import Api
from kubectl_etcd.node import belongings, dry_run, kubectl
from kubectl_etcd.node import join as kubeadm
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.erase import Eraser
from kubectl_etcd.steps.keeping import Keeper
from kubectl_etcd.steps.members import Members

# A token has to last through the preflight, the catching up and the kubelet's first request.
TOKEN_WAITS, LEAST_TOKEN_SECONDS = 3, 3600


@dataclass(frozen=True)
class Donor:
    host: Host
    facts: HostFacts
    cp_node: ControlPlaneNode


@dataclass
class Newcomer:
    index: int
    control: Control
    observer: Observer
    record: Record
    api: Api
    members: Members
    eraser: Eraser
    keeper: Keeper
    options: Options
    _built: dict[str, Tree] = field(default_factory=dict)

    @property
    def intent(self) -> Intent:
        return self.record.intent

    @property
    def replacement(self) -> Replacement:
        return self.intent.replacements[self.index]

    @property
    def arrival(self) -> Arrival:
        return self.intent.arrival(self.index)

    @property
    def label(self) -> str:
        return self.arrival.label

    def save(self, stage: Stage, name: str = "", address: str = "") -> None:
        old = self.arrival
        arrival = replace(old, stage=stage, name=name or old.name, address=address or old.address)
        self.record.write(self.control.lock, self.intent.with_arrival(self.index, arrival))

    def member(self) -> Member | None:
        return self.members.of_arrival(self.arrival)

    def votes(self) -> bool:
        member = self.member()
        return bool(member and not member.is_learner)

    def host(self) -> tuple[Host, HostFacts] | None:
        return self.observer.newcomer(self.observer.seen, self.replacement)

    def donor(self) -> Donor | None:
        found = donor_for(self.observer.seen, self.intent, self.replacement)
        return found and Donor(self.observer.host(found[0].address, found[1]), found[1], found[0])

    def needed_donor(self) -> Donor:
        if not (donor := self.donor()):
            raise TryAgain(f"no healthy node can give {self.label} the cluster's keys.")
        return donor

    def holder_of(self, copy: Copy) -> Host | None:
        found = holder_of(self.observer.seen, copy)
        return found and self.observer.host(*found)

    def text_of(self, copy: Copy) -> str:
        holder = self.holder_of(copy)
        return belongings.read_renamed(holder, copy)[0].decode(errors="replace") if holder else ""

    @property
    def server(self) -> str:
        return url(*split(self.observer.config.endpoint, self.observer.cluster.api_port))

    @cached_property
    def ca(self) -> bytes:
        return self.needed_donor().host.run(Script("pki/read-ca"), pki=self.observer.config.pki_dir)

    def _identity(self, host: Host) -> dry_run.Identity:
        socket = kubeadm.shared_socket(host, self.needed_donor().facts.cri_socket)
        new = self.arrival
        return dry_run.Identity(new.name, new.address, self.observer.cluster.api_port, socket)

    def built(self, host: Host) -> dict[str, Tree]:
        """The manifests that its own kubeadm would write."""
        self._built = self._built or dry_run.manifests(
            host, self.observer.config, self._identity(host)
        )
        return self._built

    def inputs(
        self, host: Host, facts: HostFacts, token: str, *, is_joining: bool
    ) -> kubeadm.Inputs:
        config, node = self.observer.config, self._identity(host)
        is_in_use = not is_joining and bool(facts.leftovers)
        cured = dry_run.checks(host, config, node).own_ports if is_in_use else ()
        return kubeadm.Inputs(
            kubeadm.configuration(
                config,
                self.arrival,
                facts,
                token=token,
                api_port=node.api_port,
                cri_socket=node.cri_socket,
                has_keys=is_joining,
            ),
            kubectl.kubeconfig(self.server, self.ca, {"token": token}),
            tuple(kubeadm.ignored_checks(config, self.options.ignored_preflight, cured)),
            tuple(applying.images(self.arrival.carried or Carried())),
            node.cri_socket,
            is_in_use,
        )

    def start_kubeadm(self, host: Host, facts: HostFacts, token: str) -> None:
        carried = self.arrival.carried
        built = self.built(host) if carried and carried.settings else {}
        members = () if self.intent.is_external else self.members.current()
        patches = applying.patches(self.arrival, built, members)
        inputs = self.inputs(host, facts, token, is_joining=True)
        data_dir = "" if self.intent.is_external else self.arrival.data_dir(self.observer.config)
        self.control.lock.check()
        kubeadm.start(host, inputs, patches, data_dir)

    def revoke_credentials(self) -> None:
        tokens.revoke(self.api, self.intent.id)
        if not self.arrival.host:
            tokens.revoke_uploaded_certificates(self.api)

    def issue_token(self) -> str:
        seconds = max(TOKEN_WAITS * self.control.timeout, LEAST_TOKEN_SECONDS)
        return tokens.issue(self.api, self.intent.id, seconds)
