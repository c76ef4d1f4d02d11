"""Setting an external member up on a host, and taking one off."""

import contextlib
import time
from dataclasses import replace

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.external.pinning import pattern_for
from kubectl_etcd.core.external.planner import joins_events
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.installation import Identity, Installation
from kubectl_etcd.core.intent import Role, Stage
from kubectl_etcd.core.members import Etcd, Health, Member
from kubectl_etcd.core.plan import Step
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm import provisioning
from kubectl_etcd.kubeadm.etcd_log import FATAL, TROUBLING
from kubectl_etcd.operations.joining.headway import Headway, Stalled
from kubectl_etcd.operations.joining.newcomer import Newcomer
from kubectl_etcd.operations.joining.undo import forget_if_untouched
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import erase, membership, snapshot
from kubectl_etcd.operations.steps.membership import TryAgain


def join(run: Run, step: Step) -> None:
    new, began = Newcomer(run, step.swap), time.time()
    reached, found = new.host(), pattern_for(run.survey, new.arrival, is_events=step.is_events)
    if not reached or not found:
        raise TryAgain(f"{new.label} cannot be reached.")
    (host, facts), pattern = reached, found[1].installation(is_events=step.is_events)
    if not pattern:
        raise TryAgain(f"{found[0].name} has no member to model the new one on.")
    if new.arrival.stage is not Stage.STARTED:
        new.record(Stage.STARTED)
    raft = run.on_etcd_of(step)
    learner = raft.intent.newcomer(new.arrival, raft.cluster.etcd)
    try:
        if not learner or not learner.answers:
            _set_up(new, step, host, facts, run.surveyor.host(found[0].address, found[1]), pattern)
        _promote_when_in_sync(new, step, host, pattern, began + facts.clock_offset - 1)
    except Stalled as cause:
        said = provisioning.complaint(host, pattern, began - 60, FATAL + TROUBLING)
        failure = f"The member on {new.label} did not come up: {cause}."
        failure += f"\n  etcd there says: {said}" * bool(said)
        if undo(new, step):
            raise Failure(f"{failure}\nIt was taken out again, on the host and in etcd.") from None
    is_last = step.is_events or not joins_events(run.cluster)
    if is_last and Role.CONTROL_PLANE not in new.arrival.roles:
        new.record(Stage.JOINED)


def _listed(raft: Run, new: Newcomer) -> Member | None:
    etcd = Etcd(raft.intent.cluster_id, membership.current_members(raft))
    return raft.intent.newcomer(new.arrival, etcd)


def _set_up(
    new: Newcomer, step: Step, host: Host, facts: HostFacts, donor: Host, pattern: Installation
) -> None:
    run, arrival, raft = new.run, new.arrival, new.run.on_etcd_of(step)
    if stale := _listed(raft, new):
        if not stale.is_learner:
            raise TryAgain("it votes already.")
        # One that has run cannot start again from an empty folder.
        membership.remove(raft, stale)
        raise TryAgain("an earlier learner there was removed.")
    machine = run.cluster.inventory.find(arrival.name, arrival.address)
    label, suffix = machine.name if machine else arrival.name, "-events" * step.is_events
    who = Identity(
        arrival.member_name + suffix, label, arrival.address, facts.held(arrival.address)
    )
    seats = run.cluster.seats
    others = {word for seat in seats for word in (seat.name, *seat.all_addresses)}
    others |= {
        a
        for h in filter(None, map(run.survey.seat_host, seats))
        for a in (h.hostname, *h.addresses)
    }
    own = [label, facts.hostname, who.address, who.listen_address, facts.peer_facing_address]
    run.check_lock()
    erase.confirm_no_member_at(raft, facts.addresses)
    provisioning.prepare(donor, pattern, host, run.conduct.timeout)
    provisioning.certify(donor, pattern, host, who, list(filter(None, own)), others)
    run.reporter.note(f"copied {donor.name}'s set-up, and issued certificates")
    # Copying may have taken minutes.
    if run.approved().plan.steps[0].key != step.key:
        raise TryAgain("something else has to come first now.")
    raft = run.on_etcd_of(step)
    membership.confirm_as_judged(raft)
    membership.add_learner(raft, pattern.peer_url_at(arrival.address))
    learner, members = _listed(raft, new), membership.current_members(raft)
    if not learner:
        raise TryAgain("its learner is gone.")
    # Names only have to differ here. Each member goes on publishing its own.
    names = [member.name for member in members] + [who.member_name]
    peers = {
        who.member_name
        if m.id == learner.id
        else m.name
        if names.count(m.name) == 1
        else m.hex_id: m.peer_urls
        for m in members
    }
    provisioning.start(host, pattern, pattern.settings_for(who, peers))
    run.reporter.note(f"member {learner.hex_id} is a learner")


def _promote_when_in_sync(
    new: Newcomer, step: Step, host: Host, pattern: Installation, since: float
) -> None:
    run, headway = new.run, Headway(new.run, host, pattern.data_dir)
    while True:
        time.sleep(0.5)
        run.check_lock()
        with contextlib.suppress(EtcdError):
            raft = run.on_etcd_of(step, run.session.observe())
            etcd = raft.cluster.etcd
            if not (member := raft.intent.newcomer(new.arrival, etcd)):
                raise TryAgain("its learner is gone.")
            if not member.is_learner:
                return
            if ill := next((voter for voter in etcd.voters if voter.trouble), None):
                raise TryAgain(f"{raft.cluster.name_of(ill)} {ill.trouble}.")
            if member.health is Health.HEALTHY:
                with contextlib.suppress(TryAgain):
                    membership.promote(raft, member)
                    return
            headway.measure(etcd)
            is_late = headway.is_overdue and not member.answers
            if is_late and provisioning.complaint(host, pattern, since, FATAL):
                raise Stalled("its etcd does not start")
        headway.insist()


def undo(new: Newcomer, step: Step) -> bool:
    """False if it has made a voter."""
    run = new.run
    run.look()
    raft = run.on_etcd_of(step)
    if member := _listed(raft, new):
        if not member.is_learner:
            return False
        membership.remove(raft, member)
    reached = new.host()
    own = reached[1].installation(is_events=step.is_events) if reached else None
    if (
        reached
        and own
        and own.address == new.arrival.address
        and run.survey.has_own_member(reached[1])
    ):
        erase.confirm_no_member_at(raft, reached[1].addresses)
        with_keys = not step.is_events and not reached[1].node_leftovers
        provisioning.uninstall(reached[0], own, with_keys=with_keys, keep_data=not member)
    if not step.is_events:
        new.record(Stage.PLANNED)
        forget_if_untouched(run)
    return True


def uninstall(run: Run, step: Step) -> None:
    """The only place where a former voter's data is deleted."""
    swap = run.intent.swaps[step.swap]
    old = swap.old
    facts = run.survey.departing_host(old) if old else None
    if not old or not facts:
        raise TryAgain("its host cannot be reached.")
    host = run.surveyor.host(old.address, facts)
    erase.confirm_no_member_at(run, facts.addresses)
    snapshot.pass_on(run, host, old.address, facts)
    for own in reversed(facts.installations):
        if own.is_events and run.cluster.events:
            erase.confirm_no_member_at(
                run.on_etcd_of(replace(step, is_events=True)), facts.addresses
            )
        run.check_lock()
        # An API server there needs the CA and its own certificate.
        with_keys = not own.is_events and not facts.node_leftovers
        keep_data = (
            old.was_rival or (old.events_member_id if own.is_events else old.member_id) is None
        )
        provisioning.uninstall(host, own, with_keys=with_keys, keep_data=keep_data)
