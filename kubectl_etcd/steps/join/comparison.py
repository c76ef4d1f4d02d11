"""After a join: whether the new node has what the plan said."""

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.settings.applying import lacking, lacking_metadata
from kubectl_etcd.kube import nodes
from kubectl_etcd.node import settings
from kubectl_etcd.steps.join.newcomer import Newcomer


def confirm(new: Newcomer, name: str) -> None:
    carried, reached = new.arrival.carried, new.host()
    found = nodes.named(new.api, [name])
    missing = [line for node in found for line in lacking_metadata(new.arrival, node)]
    if carried and (not carried.is_empty or carried.present):
        if not reached:
            missing.append("any setting, for all that is known: its host cannot be read")
        else:
            missing += lacking(
                carried,
                new.control.persist(lambda: settings.read(reached[0], new.observer.config)).node,
            )
        if not missing:
            new.control.note(f"{name} has the settings that the plan listed")
    if not missing:
        return
    lack = f"{name} has joined, and lacks what the plan listed:" + "".join(
        f"\n  {line}" for line in missing
    )
    if "config-drift" not in new.options.accepted:
        raise Failure(f"{lack}\nGive it to {name}, or add --accept config-drift to do without.")
    new.control.warn(lack)
