"""Setting an external member up on a host."""

import contextlib
import time

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.external.pattern import joins_events, pattern_for
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.installation import Identity, Installation
from kubectl_etcd.core.model.intent import Role, Stage
from kubectl_etcd.core.model.members import Health
from kubectl_etcd.core.model.plan import Step
from kubectl_etcd.engine.control import TryAgain
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.node import provisioning
from kubectl_etcd.node.etcd_log import FATAL, TROUBLING
from kubectl_etcd.steps.join.newcomer import Newcomer
from kubectl_etcd.steps.join.progress import JoinProgress, Stalled
from kubectl_etcd.steps.join.undo import forget_if_untouched


def join(new: Newcomer, step: Step) -> None:
    began = time.time()
    reached, found = (
        new.host(),
        pattern_for(new.observer.seen, new.arrival, is_events=step.is_events),
    )
    if not reached or not found:
        raise TryAgain(f"{new.label} cannot be reached.")
    (host, facts), pattern = reached, found[1].installation(is_events=step.is_events)
    if not pattern:
        raise TryAgain(f"{found[0].name} has no member to model the new one on.")
    if new.arrival.stage is not Stage.STARTED:
        new.save(Stage.STARTED)
    raft = new.members.on(is_events=step.is_events)
    learner = new.intent.newcomer(new.arrival, raft.cluster.etcd)
    try:
        if not learner or not learner.answers:
            _set_up(new, step, host, facts, new.observer.host(found[0].address, found[1]), pattern)
        _promote_when_in_sync(new, step, host, pattern, began + facts.clock_offset - 1)
    except Stalled as cause:
        said = provisioning.complaint(host, pattern, began - 60, FATAL + TROUBLING)
        failure = f"The member on {new.label} did not come up: {cause}."
        failure += f"\n  etcd there says: {said}" * bool(said)
        if undo(new, is_events=step.is_events):
            raise Failure(f"{failure}\nIt was taken out again, on the host and in etcd.") from None
    is_last = step.is_events or not joins_events(new.observer.cluster)
    if is_last and Role.CONTROL_PLANE not in new.arrival.roles:
        new.save(Stage.JOINED)


def _set_up(
    new: Newcomer, step: Step, host: Host, facts: HostFacts, donor: Host, pattern: Installation
) -> None:
    arrival, raft = new.arrival, new.members.on(is_events=step.is_events)
    if stale := raft.of_arrival(new.arrival):
        if not stale.is_learner:
            raise TryAgain("it votes already.")
        # One that has run cannot start again from an empty folder.
        raft.remove(stale)
        raise TryAgain("an earlier learner there was removed.")
    machine = new.observer.cluster.inventory.find(arrival.name, arrival.address)
    label, suffix = machine.name if machine else arrival.name, "-events" * step.is_events
    who = Identity(
        arrival.member_name + suffix, label, arrival.address, facts.held(arrival.address)
    )
    cp_nodes = new.observer.cluster.cp_nodes
    others = {word for cp_node in cp_nodes for word in (cp_node.name, *cp_node.all_addresses)}
    others |= {
        a
        for h in filter(None, map(new.observer.seen.proved_host, cp_nodes))
        for a in (h.hostname, *h.addresses)
    }
    own = [label, facts.hostname, who.address, who.listen_address, facts.peer_facing_address]
    new.control.lock.check()
    raft.confirm_none_at(facts.addresses)
    provisioning.prepare(donor, pattern, host, new.control.timeout)
    provisioning.certify(donor, pattern, host, who, list(filter(None, own)), others)
    new.control.note(f"copied {donor.name}'s set-up, and issued certificates")
    new.control.judge_again()  # copying may have taken minutes
    raft.confirm_as_judged()
    raft.add_learner(pattern.peer_url_at(arrival.address))
    learner, members = raft.of_arrival(new.arrival), raft.current()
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
    new.control.note(f"member {learner.hex_id} is a learner")


def _promote_when_in_sync(
    new: Newcomer, step: Step, host: Host, pattern: Installation, since: float
) -> None:
    progress = JoinProgress(new.control, host, pattern.data_dir)
    raft = new.members.on(is_events=step.is_events)
    while True:
        time.sleep(0.5)
        new.control.lock.check()
        with contextlib.suppress(EtcdError):
            cluster = raft.part_of(new.observer.cluster_now())
            etcd = cluster.etcd
            if not (member := new.intent.newcomer(new.arrival, etcd)):
                raise TryAgain("its learner is gone.")
            if not member.is_learner:
                return
            if unhealthy := next((voter for voter in etcd.voters if voter.trouble), None):
                raise TryAgain(f"{cluster.name_of(unhealthy)} {unhealthy.trouble}.")
            if member.health is Health.HEALTHY:
                with contextlib.suppress(TryAgain):
                    raft.promote(member)
                    return
            progress.measure(etcd)
            is_late = progress.is_overdue and not member.answers
            if is_late and provisioning.complaint(host, pattern, since, FATAL):
                raise Stalled("its etcd does not start")
        progress.insist()


def undo(new: Newcomer, *, is_events: bool) -> bool:
    """False if it has made a voter."""
    new.observer.look()
    raft = new.members.on(is_events=is_events)
    if member := raft.of_arrival(new.arrival):
        if not member.is_learner:
            return False
        raft.remove(member)
    reached = new.host()
    own = reached[1].installation(is_events=is_events) if reached else None
    if (
        reached
        and own
        and own.address == new.arrival.address
        and new.observer.seen.has_own_member(reached[1])
    ):
        raft.confirm_none_at(reached[1].addresses)
        with_keys = not is_events and not reached[1].node_leftovers
        provisioning.uninstall(reached[0], own, with_keys=with_keys, keep_data=not member)
    if not is_events:
        new.save(Stage.PLANNED)
        forget_if_untouched(new)
    return True
