"""Bringing a node in: a learner first, which `kubeadm join` adopts and promotes."""

import time
from dataclasses import replace

from kubectl_etcd.core.abort import reason_to_spare
from kubectl_etcd.core.addresses import API_PORT, split
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.guards.joining import report_on
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.inheritance import donor_for, inheritance
from kubectl_etcd.core.intent import Arrival, Stage
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.members import Etcd, Member
from kubectl_etcd.core.nodes import CONTROL_PLANE_LABEL, ZONE_LABEL
from kubectl_etcd.core.plan import Step
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import nodes, tokens
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.kubeadm import reset
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import membership
from kubectl_etcd.operations.steps.leave import wipe
from kubectl_etcd.operations.steps.membership import TryAgain

# A token has to last through the preflight, the join and the kubelet's first request.
TOKEN_WAITS = 3
# How long a voter may be dead before the wait for it to serve is given up.
DEAD_SECONDS = 60


class Join:
    def __init__(self, run: Run, index: int) -> None:
        self.run = run
        self.index = index

    @property
    def arrival(self) -> Arrival:
        new = self.run.intent.swaps[self.index].new
        assert new is not None
        return new

    def _record(self, arrival: Arrival) -> None:
        self.run.record(self.run.intent.with_arrival(self.index, arrival))

    def member(self) -> Member | None:
        listed = Etcd(self.run.intent.cluster_id, membership.current_members(self.run))
        return self.run.intent.newcomer(self.arrival, listed)

    def host(self) -> tuple[Host, HostFacts] | None:
        run, new = self.run, self.arrival
        swap = run.intent.swaps[self.index]
        facts = report_on(run.survey, swap)
        if not new.host or not isinstance(facts, HostFacts) or facts.machine_id != new.machine_id:
            return None
        if swap.in_place and swap.old:
            return run.surveyor.host(swap.old.address, facts), facts
        return run.surveyor.newcomer(new.host, new.address, facts), facts

    def _donor(self) -> tuple[Host, HostFacts] | None:
        run = self.run
        found = donor_for(run.survey, run.intent, run.intent.swaps[self.index])
        return found and (run.surveyor.host(found[0].address, found[1]), found[1])

    @property
    def _api_port(self) -> int:
        urls = (
            seat.node.api_url for seat in self.run.cluster.seats if seat.node and seat.serves_api
        )
        return split(next(urls, ""), API_PORT)[1]

    def wait_for_earlier_job(self) -> bool:
        if not (reached := self.host()) or not reached[1].runs_job:
            return False
        self.run.reporter.note(f"waiting for an earlier join or reset on {self.arrival.label}")
        self.run.follow(reached[0], "an earlier join or reset", self._show_progress)
        return True

    def perform(self) -> None:
        if self.wait_for_earlier_job():
            raise TryAgain("an earlier job on the host has ended.")
        member = self.member()
        if not self.arrival.host:
            self._wait_for_the_operator(member)
        elif not member or member.is_learner:
            self._join_host()
        self.finish()

    def _token(self) -> str:
        run = self.run
        token = tokens.issue(run.session.api, run.intent.id, TOKEN_WAITS * run.conduct.timeout)
        run.wait(
            "the controller manager to sign a join token",
            lambda: tokens.is_signed(run.session.api, run.intent.id),
            pause=0.2,
        )
        return token

    def _join_host(self) -> None:
        run, reached = self.run, self.host()
        if not reached:
            raise TryAgain(f"{self.arrival.label} cannot be reached.")
        host, facts = reached
        if self.arrival.stage is not Stage.STARTED:
            self._record(replace(self.arrival, stage=Stage.STARTED))
        if facts.leftovers:
            run.reporter.note(f"erasing what an earlier installation left on {self.arrival.label}")
            self._erase(host, facts)
            raise TryAgain("the host was erased.")
        document = self._prepare(host, facts)
        self._kubeadm(host, document, only_preflight=True)
        # The preflight pulls images, which can take minutes.
        run.approved()
        if not self.member():
            membership.add_learner(run, self.arrival.address)
        if member := self.member():
            run.reporter.note(f"member {member.hex_id} is a learner; running kubeadm join")
        self._kubeadm(host, document, only_preflight=False)

    def _prepare(self, host: Host, facts: HostFacts) -> str:
        run, donor = self.run, self._donor()
        assert donor is not None
        files = inheritance(run.config, donor[1], facts).files
        kubeadm.make_folders(host, donor[0], run.config)
        kubeadm.carry(donor[0], host, files, run.conduct.timeout)
        if files:
            others = [file for file in files if not file.startswith(f"{run.config.pki_dir}/")]
            run.reporter.note(f"copied from {donor[1].hostname}: {', '.join(['the CAs', *others])}")
        return kubeadm.configuration(
            run.config,
            self.arrival,
            facts,
            token=self._token(),
            ca_pins=run.cluster.ca_pins,
            api_port=self._api_port,
            cri_socket=kubeadm.shared_socket(host, donor[1].cri_socket),
            seconds=run.conduct.timeout,
        )

    def _kubeadm(self, host: Host, document: str, *, only_preflight: bool) -> None:
        run = self.run
        run.check_lock()
        kubeadm.start(host, run.config, document, only_preflight=only_preflight)
        state = run.follow(host, "kubeadm join", None if only_preflight else self._show_progress)
        if state.code == 0:
            return
        cause = (
            kubeadm.cause_in(state.log) if state.code else "  it was stopped, or the host restarted"
        )
        if complaint := not only_preflight and kubeadm.etcd_complaint(host):
            cause += f"\n  etcd there says: {complaint}"
        failure = f"kubeadm join failed on {self.arrival.label}:\n{cause}"
        if not self.undo():
            raise Failure(f"{failure}\nIts member is a voter already, and stays one.")
        if self._is_first_change():
            run.forget()
        raise Failure(f"{failure}\nThe join was undone, on the host and in etcd.")

    def _is_first_change(self) -> bool:
        intent, etcd = self.run.intent, self.run.cluster.etcd
        members = [etcd.member(old.member_id) for old in intent.departures]
        return all(members) and all(new.stage is Stage.PLANNED for new in intent.arrivals)

    def _show_progress(self, state: jobs.JobState) -> None:
        if phase := kubeadm.phase_in(state.log):
            self.run.reporter.note(f"kubeadm: {phase}")

    def _wait_for_the_operator(self, member: Member | None) -> None:
        run = self.run
        self._record(replace(self.arrival, stage=Stage.STARTED))
        if not member or not member.name:
            self._print_command()

        def promoted() -> Member | None:
            found = self.member()
            if found:
                role = "learner" if found.is_learner else "voter"
                run.reporter.note(f"member {found.hex_id} at {found.addresses[0]} is a {role}")
            return found if found and not found.is_learner else None

        voter = run.wait("the new node to join", promoted, pause=1)
        self._record(replace(self.arrival, name=voter.name, address=voter.addresses[0]))

    def _print_command(self) -> None:
        run = self.run
        tokens.revoke_uploaded_certificates(run.session.api)
        if donor := self._donor():
            key = kubeadm.upload_certificates(donor[0], run.config)
        else:
            key = "KEY"
            lead = "On a control-plane node, as root. The last line that it prints is KEY:"
            run.reporter.instruct(lead, kubeadm.upload_by_hand(run.config))
        command = kubeadm.printed_command(
            run.config, self.arrival, self._token(), run.cluster.ca_pins, key, self._api_port
        )
        run.reporter.instruct(
            "On the new node, as root. It opens the cluster's keys, so keep it secret:", command
        )

    def finish(self) -> None:
        run = self.run
        if reached := self.host():
            donor = self._donor()
            addons = inheritance(run.config, donor[1], reached[1]).addons if donor else ()
        last_alive = time.monotonic()

        def serving() -> Seat | None:
            nonlocal last_alive
            cluster = run.session.observe()
            member = run.intent.newcomer(self.arrival, cluster.etcd)
            if not member or member.is_learner:
                raise TryAgain(f"{self.arrival.label} is no longer a voter.")
            if not member.is_dead:
                last_alive = time.monotonic()
            elif time.monotonic() > last_alive + DEAD_SECONDS:
                raise TryAgain(f"{self.arrival.label} {member.trouble}.")
            seat = cluster.seat_of(member)
            if seat.node and seat.serves_api:
                # The label is the last thing that a join run by the operator does.
                return (
                    seat if self.arrival.host or CONTROL_PLANE_LABEL in seat.node.labels else None
                )
            run.reporter.note(f"member {member.hex_id} votes; waiting for its API server")
            return None

        node = run.wait(f"{self.arrival.label}'s API server", serving).node
        assert node is not None
        if CONTROL_PLANE_LABEL not in node.labels:
            nodes.mark_as_control_plane(run.session.api, node)
        if self.arrival.zone:
            nodes.add_labels(run.session.api, node, {ZONE_LABEL: self.arrival.zone})
        if reached:
            kubeadm.install_addons(reached[0], addons)
        self.revoke_credentials()
        self._record(replace(self.arrival, name=node.name, stage=Stage.JOINED))

    def revoke_credentials(self) -> None:
        tokens.revoke(self.run.session.api, self.run.intent.id)
        if not self.arrival.host:
            tokens.revoke_uploaded_certificates(self.run.session.api)

    def undo(self) -> bool:
        """Takes back a join that has not made a voter. False if it has."""
        run = self.run
        if (member := self.member()) and not member.is_learner:
            return False
        if reached := self.host():
            jobs.stop(reached[0])  # first, or kubeadm could promote the learner under our hands
        run.surveyor.look_for_workers_again()
        run.look()
        if (member := self.member()) and not member.is_learner:
            return False
        self.revoke_credentials()
        reached = self.host()
        spared = reached and reason_to_spare(run.survey, run.intent, self.arrival, reached[1])
        if member:
            membership.remove(run, member)
        if reached and not spared:
            self._clean(*reached)
        elif spared:
            run.reporter.warn(f"{self.arrival.label} is left alone, since {spared}.")
        elif where := self.arrival.host or (member and member.addresses[0]):
            run.reporter.warn(
                f"{where} was not reset. Run `kubeadm reset` there before it is used again."
            )
        self._record(replace(self.arrival, stage=Stage.PLANNED))
        return True

    def _clean(self, host: Host, facts: HostFacts) -> None:
        if facts.leftovers:
            self._erase(host, facts)
        reset.take_back_files(host)

    def _erase(self, host: Host, facts: HostFacts) -> None:
        run, new = self.run, self.arrival
        member = self.member()
        # A member that has run cannot start again from an empty folder.
        if member and member.is_learner and member.name:
            membership.remove(run, member)
        wipe(run, host, facts, run.config.data_dir, keep_addons=True)
        for node in nodes.named(run.session.api, [new.name]):
            if node.machine_id == new.machine_id and new.address in node.addresses:
                nodes.delete(run.session.api, node)
        run.surveyor.look_for_workers_again()


def join(run: Run, step: Step) -> None:
    Join(run, step.swap).perform()
