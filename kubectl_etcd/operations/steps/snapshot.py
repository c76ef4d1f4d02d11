"""The snapshot before a change, and its way off a host that is erased."""

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.plan import Step
from kubectl_etcd.core.snapshots import installation_at, snapshot_keeper
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm import snapshots
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import keep_settings


def save(run: Run, step: Step) -> None:
    assert step.member is not None
    seat = run.cluster.seat_of(step.member)
    facts = run.survey.seat_host(seat)
    assert facts is not None
    host, own = run.surveyor.host(seat.address, facts), installation_at(run.survey, seat)
    path = snapshots.save(
        host, own, step.member.client_urls[0], run.cluster.now, run.conduct.timeout
    )
    run.reporter.note(f"saved and verified {seat.name}:{path}")


def pass_on(run: Run, host: Host, address: str, facts: HostFacts) -> None:
    keep_settings.pass_on(run, host, facts)
    if not facts.snapshots:
        return
    newest = max(facts.snapshots)
    others = (run.survey.seat_host(s) for s in run.cluster.seats if s.address != address)
    if all(name < newest for other in others if other for name in other.snapshots):
        keeper = snapshot_keeper(run.survey, run.intent, but=address)
        kept = run.survey.seat_host(keeper) if keeper else None
        if keeper and kept:
            snapshots.pass_on(
                host, run.surveyor.host(keeper.address, kept), newest, run.conduct.timeout
            )
            run.reporter.note(f"copied the snapshot {newest} on to {keeper.name}")
        elif run.conduct.snapshot:
            raise Failure(
                f"{facts.hostname} has the latest snapshot, and no host that stays can take it. "
                "Make room on one, or add --no-snapshot to do without."
            )
    snapshots.discard(host)
