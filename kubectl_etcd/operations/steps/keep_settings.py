"""Keeping a host's settings on another, before it is erased."""

from collections.abc import Iterator

from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.nodes import Node
from kubectl_etcd.core.snapshots import snapshot_keeper
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm import kept_settings, settings
from kubectl_etcd.kubeadm.paths import SETTINGS_DIR
from kubectl_etcd.operations.run import Run


def keep(run: Run, host: Host, facts: HostFacts, name: str, node: Node | None) -> None:
    """Only once, since a second try may find the host half erased."""
    file = f"{name.replace('/', '_')}-{run.intent.id}.tar"
    if any(file == found for _, found in _kept(run)):
        return
    contents = settings.read(host, run.config).files
    keeper = _keeper(run, facts) or host  # a reset spares that folder
    kept_settings.keep(keeper, file, kept_settings.archive(name, contents, node, run.cluster.now))
    run.reporter.note(f"kept {name}'s settings in {keeper.name}:{SETTINGS_DIR}/{file}")


def pass_on(run: Run, host: Host, facts: HostFacts) -> None:
    if facts.kept_settings and (keeper := _keeper(run, facts)):
        kept_settings.pass_on(host, keeper, facts.kept_settings)


def whereabouts(run: Run) -> str:
    """As the last look found them."""
    own = ((at, file) for at, file in _kept(run) if file.endswith(f"-{run.intent.id}.tar"))
    return "".join(
        f"\n{file.rpartition('-')[0]}'s settings are kept in {at}:{SETTINGS_DIR}/{file}"
        for at, file in own
    )


def _kept(run: Run) -> Iterator[tuple[str, str]]:
    names = {old.address: old.name for old in run.intent.departures}
    names |= {seat.address: seat.name for seat in run.cluster.seats}
    for address, facts in run.survey.hosts.items():
        for file in facts.kept_settings if isinstance(facts, HostFacts) else ():
            yield names.get(address, address), file


def _keeper(run: Run, but: HostFacts) -> Host | None:
    """The host with this operation's snapshot, or else any other that stays."""
    survey, leaving = run.survey, {old.address for old in run.intent.departures}
    proved = ((seat, survey.seat_host(seat)) for seat in survey.cluster.seats)
    others = [(s, facts) for s, facts in proved if facts and s.address not in but.addresses]
    first = snapshot_keeper(survey, run.intent)
    others.sort(key=lambda o: max(o[1].snapshots, default=""), reverse=True)
    others.sort(key=lambda o: (o[0].address in leaving, not (o[1].snapshots or o[0] == first)))
    return next((run.surveyor.host(seat.address, facts) for seat, facts in others), None)
