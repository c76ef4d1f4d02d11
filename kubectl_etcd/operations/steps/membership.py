"""Changes to etcd's membership and leadership. One that timed out may have applied: look."""

import contextlib
import time
from collections.abc import Callable

from kubectl_etcd.core.addresses import host_of
from kubectl_etcd.core.errors import Failure, Unconfirmed
from kubectl_etcd.core.members import Member
from kubectl_etcd.core.plan import Step
from kubectl_etcd.etcd.client import EtcdClient, EtcdError, Rejected
from kubectl_etcd.operations.run import Run
from kubectl_etcd.support.threads import each

CONFIRM_SECONDS = 30


class TryAgain(Failure):
    """The step did not take effect. It may be tried again, after a new look and new verdicts."""


def current_members(run: Run) -> tuple[Member, ...]:
    """The majority's list, now."""
    listing = run.survivors.any(lambda client: client.members())
    if listing.cluster_id != run.intent.cluster_id:
        raise Failure(f"Another etcd cluster, {listing.cluster_id:x}, answers now.")
    return listing.members


def _change(
    run: Run, what: str, send: Callable[[EtcdClient], object], is_done: Callable[[], bool]
) -> None:
    run.check_lock()
    leaving = [old.member_id for old in run.intent.departures]
    try:
        run.survivors.once(send, avoid=leaving)
        return
    except EtcdError as error:
        cause = error
    deadline = time.monotonic() + CONFIRM_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(EtcdError):
            if is_done():
                return
            raise TryAgain(f"etcd did not {what} ({cause}).")
        time.sleep(1)
    if isinstance(cause, Rejected):
        raise Failure(f"etcd did not {what} ({cause}).")
    raise Unconfirmed(f"etcd was asked to {what}, and has not answered since ({cause}).")


def add_learner(run: Run, peer_url: str) -> None:
    address = host_of(peer_url)
    _change(
        run,
        f"add a learner at {address}",
        lambda client: client.add_learner(peer_url),
        lambda: any(address in member.addresses for member in current_members(run)),
    )


def promote(run: Run, member: Member) -> None:
    _change(
        run,
        f"promote member {member.hex_id}",
        lambda client: client.promote(member.id),
        lambda: any(m.id == member.id and not m.is_learner for m in current_members(run)),
    )


def remove(run: Run, member: Member) -> None:
    _change(
        run,
        f"remove member {member.hex_id}",
        lambda client: client.remove_member(member.id),
        lambda: all(other.id != member.id for other in current_members(run)),
    )


def remove_member(run: Run, step: Step) -> None:
    run = run.on_etcd_of(step)
    old = run.intent.swaps[step.swap].old
    member = run.cluster.etcd.member(old.member_id if old else None)
    assert member is not None
    confirm_as_judged(run, but=member)
    remove(run, member)


def confirm_as_judged(run: Run, but: Member | None = None) -> None:
    """Seconds have passed since the guards' look: a voter may have died, or etcdctl been used."""
    etcd, survivors = run.cluster.etcd, run.survivors
    judged = {(member.id, member.is_learner) for member in etcd.members}

    def confirm(voter: Member) -> None:
        try:
            listing = survivors.through(voter.id, lambda client: client.members())
        except EtcdError:
            raise TryAgain(f"{run.cluster.name_of(voter)} has stopped answering.") from None
        if {(member.id, member.is_learner) for member in listing.members} != judged:
            raise TryAgain("etcd's membership has changed.")

    each(confirm, (voter for voter in etcd.members if voter.is_healthy_voter and voter != but))
