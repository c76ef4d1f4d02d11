"""One arrival of a run, and what every part of its join needs to know."""

from dataclasses import replace

from kubectl_etcd.core.addresses import API_PORT, split
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.inheritance import donor_for
from kubectl_etcd.core.intent import Arrival, Stage, Swap
from kubectl_etcd.core.members import Etcd, Member
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import tokens
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import membership

# A token has to last through the preflight, the catching up and the kubelet's first request.
TOKEN_WAITS, LEAST_TOKEN_SECONDS = 3, 3600


class Newcomer:
    def __init__(self, run: Run, index: int) -> None:
        self.run = run
        self.index = index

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

    def donor(self) -> tuple[Host, HostFacts] | None:
        found = donor_for(self.run.survey, self.run.intent, self.swap)
        return found and (self.run.surveyor.host(found[0].address, found[1]), found[1])

    @property
    def api_port(self) -> int:
        urls = (s.node.api_url for s in self.run.cluster.seats if s.node and s.serves_api)
        return split(next(urls, ""), API_PORT)[1]

    def configuration(self, host: Host, facts: HostFacts, token: str, *, has_keys: bool) -> str:
        donor = self.donor()
        return kubeadm.configuration(
            self.run.config,
            self.arrival,
            facts,
            token=token,
            ca_pins=self.run.cluster.ca_pins,
            api_port=self.api_port,
            cri_socket=kubeadm.shared_socket(host, donor[1].cri_socket) if donor else "",
            has_keys=has_keys,
        )

    def revoke_credentials(self) -> None:
        tokens.revoke(self.run.session.api, self.run.intent.id)
        if not self.arrival.host:
            tokens.revoke_uploaded_certificates(self.run.session.api)


def issue_token(run: Run) -> str:
    seconds = max(TOKEN_WAITS * run.conduct.timeout, LEAST_TOKEN_SECONDS)
    token = tokens.issue(run.session.api, run.intent.id, seconds)
    run.wait(
        "the controller manager to sign a join token",
        lambda: tokens.is_signed(run.session.api, token),
        pause=0.2,
    )
    return token
