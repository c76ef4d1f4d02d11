"""One arrival of a run, and what every part of its join needs to know."""

from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_etcd.core.addresses import split, url
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.inheritance import donor_for
from kubectl_etcd.core.intent import Arrival, Stage, Swap
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.members import Etcd, Member
from kubectl_etcd.core.settings import applying
from kubectl_etcd.core.settings.copies import holder_of
from kubectl_etcd.core.settings.model import Carried, Copy, Tree
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.kube import tokens
from kubectl_etcd.kubeadm import belongings, dry_run, kubectl
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.settings import api_port
from kubectl_etcd.operations.steps import membership
from kubectl_etcd.operations.steps.membership import TryAgain

# A token has to last through the preflight, the catching up and the kubelet's first request.
TOKEN_WAITS, LEAST_TOKEN_SECONDS = 3, 3600


@dataclass(frozen=True)
class Donor:
    host: Host
    facts: HostFacts
    seat: Seat


class Newcomer:
    def __init__(self, run: Run, index: int) -> None:
        self.run = run
        self.index = index
        self._built: dict[str, Tree] = {}

    @property
    def swap(self) -> Swap:
        return self.run.intent.swaps[self.index]

    @property
    def arrival(self) -> Arrival:
        assert self.swap.new is not None
        return self.swap.new

    @property
    def label(self) -> str:
        return self.arrival.label

    def record(self, stage: Stage, name: str = "", address: str = "") -> None:
        old = self.arrival
        arrival = replace(old, stage=stage, name=name or old.name, address=address or old.address)
        self.run.record(self.run.intent.with_arrival(self.index, arrival))

    def member(self) -> Member | None:
        listed = Etcd(self.run.intent.cluster_id, membership.current_members(self.run))
        return self.run.intent.newcomer(self.arrival, listed)

    def votes(self) -> bool:
        member = self.member()
        return bool(member and not member.is_learner)

    def host(self) -> tuple[Host, HostFacts] | None:
        return self.run.surveyor.newcomer(self.run.survey, self.swap)

    def donor(self) -> Donor | None:
        found = donor_for(self.run.survey, self.run.intent, self.swap)
        return found and Donor(
            self.run.surveyor.host(found[0].address, found[1]), found[1], found[0]
        )

    def needed_donor(self) -> Donor:
        if not (donor := self.donor()):
            raise TryAgain(f"no healthy node can give {self.label} the cluster's keys.")
        return donor

    def holder_of(self, copy: Copy) -> Host | None:
        found = holder_of(self.run.survey, copy)
        return found and self.run.surveyor.host(*found)

    def text_of(self, copy: Copy) -> str:
        holder = self.holder_of(copy)
        return belongings.read_renamed(holder, copy)[0].decode(errors="replace") if holder else ""

    @property
    def server(self) -> str:
        return url(*split(self.run.config.endpoint, api_port(self.run.cluster)))

    @cached_property
    def ca(self) -> bytes:
        return self.needed_donor().host.run(Script("pki/read-ca"), pki=self.run.config.pki_dir)

    def _identity(self, host: Host) -> dry_run.Identity:
        socket = kubeadm.shared_socket(host, self.needed_donor().facts.cri_socket)
        new = self.arrival
        return dry_run.Identity(new.name, new.address, api_port(self.run.cluster), socket)

    def built(self, host: Host) -> dict[str, Tree]:
        """The manifests that its own kubeadm would write."""
        self._built = self._built or dry_run.manifests(host, self.run.config, self._identity(host))
        return self._built

    def inputs(
        self, host: Host, facts: HostFacts, token: str, *, is_joining: bool
    ) -> kubeadm.Inputs:
        config, node = self.run.config, self._identity(host)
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
            tuple(kubeadm.ignored_checks(config, self.run.conduct.ignored_preflight, cured)),
            tuple(applying.images(self.arrival.carried or Carried())),
            node.cri_socket,
            is_in_use,
        )

    def start_kubeadm(self, host: Host, facts: HostFacts, token: str) -> None:
        run, carried = self.run, self.arrival.carried
        built = self.built(host) if carried and carried.settings else {}
        members = () if run.intent.is_external else membership.current_members(run)
        patches = applying.patches(self.arrival, built, members)
        inputs = self.inputs(host, facts, token, is_joining=True)
        data_dir = "" if run.intent.is_external else self.arrival.data_dir(run.config)
        run.check_lock()
        kubeadm.start(host, inputs, patches, data_dir)

    def revoke_credentials(self) -> None:
        tokens.revoke(self.run.session.api, self.run.intent.id)
        if not self.arrival.host:
            tokens.revoke_uploaded_certificates(self.run.session.api)


def issue_token(run: Run) -> str:
    seconds = max(TOKEN_WAITS * run.conduct.timeout, LEAST_TOKEN_SECONDS)
    return tokens.issue(run.session.api, run.intent.id, seconds)
