"""Taking an external member off its host."""

from kubectl_etcd.core.model.intent import Departure
from kubectl_etcd.engine.control import Control, TryAgain
from kubectl_etcd.node import provisioning
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.keeping import Keeper
from kubectl_etcd.steps.members import Members


def uninstall(
    old: Departure, control: Control, observer: Observer, members: Members, keeper: Keeper
) -> None:
    """The only place where a former voter's data is deleted."""
    if not (facts := observer.seen.departing_host(old)):
        raise TryAgain("its host cannot be reached.")
    host = observer.host(old.address, facts)
    members.confirm_none_at(facts.addresses)
    keeper.pass_on(host, old.address, facts)
    for own in reversed(facts.installations):
        if own.is_events and observer.cluster.events:
            members.on(is_events=True).confirm_none_at(facts.addresses)
        control.lock.check()
        # An API server there needs the CA and its own certificate.
        with_keys = not own.is_events and not facts.node_leftovers
        keep_data = (
            old.was_rival or (old.events_member_id if own.is_events else old.member_id) is None
        )
        provisioning.uninstall(host, own, with_keys=with_keys, keep_data=keep_data)
