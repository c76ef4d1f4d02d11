"""After a join: whether the new node has what the plan said."""

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.settings.applying import lacking, lacking_marks
from kubectl_etcd.kube import nodes
from kubectl_etcd.kubeadm import settings
from kubectl_etcd.operations.joining.newcomer import Newcomer


def confirm(new: Newcomer, name: str) -> None:
    run, carried, reached = new.run, new.arrival.carried, new.host()
    found = nodes.named(run.session.api, [name])
    missing = [line for node in found for line in lacking_marks(new.arrival, node)]
    if carried and (not carried.is_empty or carried.present):
        if not reached:
            missing.append("any setting, for all that is known: its host cannot be read")
        else:
            missing += lacking(
                carried, run.persist(lambda: settings.read(reached[0], run.config)).node
            )
        if not missing:
            run.reporter.note(f"{name} has the settings that the plan listed")
    if not missing:
        return
    lack = f"{name} has joined, and lacks what the plan listed:" + "".join(
        f"\n  {line}" for line in missing
    )
    if "config-drift" not in run.conduct.accepted:
        raise Failure(f"{lack}\nGive it to {name}, or add --accept config-drift to do without.")
    run.reporter.warn(lack)
