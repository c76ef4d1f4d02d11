"""Who makes up the new cluster, who is kept out of it, and the steps from here to there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from kubectl_etcd.core.model.backups import Place, Summary
from kubectl_etcd.core.model.intent import Departure, Intent, Replacement
from kubectl_etcd.core.model.members import Etcd, Member
from kubectl_etcd.core.model.plan import Action, Plan, State, Step
from kubectl_etcd.core.model.restore_marker import RECOVERY, Absentee, RestoreMarker
from kubectl_etcd.core.model.restore_observation import MemberHost, RestoreObservation, View
from kubectl_etcd.core.safety.health import REVISION_LEAP
from kubectl_etcd.core.safety.quorum import Quorum
from kubectl_etcd.core.words import command, counted, listed

# For writes that come after the look, or that only a member out of reach has.
REVISION_MARGIN = 10**8
# Later than this, a restore begins again, and a recovery no longer fences a working majority.
CONTINUED_WITHIN = timedelta(hours=1)


class StageSnapshot(Step):
    action = Action.STAGE


class Halt(Step):
    action = Action.HALT


class Salvage(Step):
    action = Action.SALVAGE


class SalvageEvents(Step):
    action = Action.SALVAGE_EVENTS


class Fence(Step):
    action = Action.FENCE


class SwapData(Step):
    action = Action.SWAP


class Start(Step):
    action = Action.START


class RestartApiServers(Step):
    action = Action.REPOINT_SERVERS


class AwaitApi(Step):
    action = Action.AWAIT_API


@dataclass(frozen=True)
class Backup:
    place: Place
    summary: Summary
    # Whether the hosts' CA is found in it.
    is_ours: bool


@dataclass(frozen=True)
class RestoreCase:
    """From a backup, or else from a survivor."""

    observation: RestoreObservation
    backup: Backup | None = None
    survivor: MemberHost | None = None

    @property
    def source(self) -> str:
        return self.backup.summary.sha256 if self.backup else RECOVERY

    @cached_property
    def _latest(self) -> View | None:
        views = self.observation.views
        if self.backup and self.backup.is_ours:  # every disk may be blank
            views.append(View(self.backup.summary.revision, self.backup.summary.members))
        # The data of a clone, and a snapshot that is carried to one, list the original's members.
        hosts = self.observation.own_hosts
        views = [view for view in views if any(h.runs(m) for h in hosts for m in view.members)]
        return max(views, key=lambda view: view.revision, default=None)

    @cached_property
    def keepers(self) -> list[MemberHost]:
        """The hosts of the new cluster."""
        if self.survivor:
            return [self.survivor]
        able = [host for host in self.observation.own_hosts if host.etcd]
        if not self._latest:
            return able
        # Hosts that are behind the snapshot were rebuilt since, or have lost their disks.
        views = [self._latest] + self.observation.views * (
            self._latest not in self.observation.views
        )
        voters = [member for view in views for member in view.members if not member.is_learner]
        return [host for host in able if any(map(host.runs, voters))]

    @property
    def is_external(self) -> bool:
        return any(host.unit or host.is_dedicated for host in self.keepers)

    @property
    def events_keepers(self) -> list[MemberHost]:
        """The events cluster is made anew too, if it loses members with the main one."""
        is_smaller = self.survivor or self.fenced or self.unfenced
        return [h.events for h in self.keepers if h.events and is_smaller and not self.begun]

    @property
    def fenced(self) -> list[MemberHost]:
        hosts = self.observation.own_hosts
        return [host for host in hosts if host not in self.keepers and host.may_run_a_member]

    @cached_property
    def old_members(self) -> list[Member]:
        own = self.survivor and self.observation.view_from(self.survivor)
        views = [self._latest, own, *(view for view in self.observation.views if view.has_quorum)]
        members = (m for view in views if view for m in view.members if m.name or not m.is_learner)
        by_address = {member.all_addresses[0]: member for member in reversed(list(members))}
        return sorted(by_address.values(), key=lambda member: (member.name, member.addresses))

    @property
    def unfenced(self) -> list[Member]:
        return [member for member in self.old_members if not self.observation.host_of(member)]

    @cached_property
    def begun(self) -> RestoreMarker | None:
        """Of an earlier run that has put its data in place on every host."""
        tickets = {host.marker for host in self.keepers}
        marker = tickets.pop() if len(tickets) == 1 else None
        if not marker:
            return None
        is_old = self.observation.now - marker.began_at > CONTINUED_WITHIN
        if is_old and (self.backup or self._others_serve):
            return None
        members = self._latest.members if self._latest else ()
        is_same = sorted(marker.addresses) == sorted(host.address for host in self.keepers)
        is_whole = len(members) == len(marker.addresses)
        return marker if marker.source == self.source and is_same and is_whole else None

    @property
    def _others_serve(self) -> bool:
        own = self.survivor and self.observation.view_from(self.survivor)
        return any(view.has_quorum and view != own for view in self.observation.views)

    @property
    def highest_revision(self) -> int:
        revisions = [view.revision for view in self.observation.views]
        revisions += map(self.observation.revision_at, self.observation.own_hosts)
        return max(*revisions, 0, self.backup.summary.revision if self.backup else 0)

    @cached_property
    def marker(self) -> RestoreMarker:
        absentees = (
            Absentee(self._name_of(m), m.all_addresses[0], m not in self.unfenced)
            for m in self.old_members
            if not m.is_learner and not any(host.runs(m) for host in self.keepers)
        )
        return self.begun or RestoreMarker(
            self.source,
            self.observation.now.replace(microsecond=0),
            self.highest_revision + REVISION_LEAP + REVISION_MARGIN,
            tuple(host.address for host in self.keepers),
            tuple(absentees),
        )

    def _name_of(self, member: Member) -> str:
        """An external member's name is not its host's."""
        return member.name if member.name and not self.is_external else member.all_addresses[0]


def by_unique_name(hosts: Sequence[MemberHost]) -> dict[str, MemberHost]:
    """Each member publishes its own name again as it starts."""
    names = [host.own.name if host.own else "" for host in hosts]
    return {
        name if name and names.count(name) == 1 else f"{name}-{number}": host
        for number, (name, host) in enumerate(zip(names, hosts, strict=True))
    }


def plan_restore(case: RestoreCase) -> Plan:
    names, count = listed(host.name for host in case.keepers), len(case.keepers)
    voters = sum(not member.is_learner for member in case.old_members)
    healthy = sum(probe.passed_read for probe in case.observation.own_probes)
    before, down = State(Quorum(voters, min(voters, healthy))), State(Quorum(voters, 0))
    after = State(Quorum(count, count))
    halt = Halt(f"Stop {'etcd' if case.is_external else 'the control plane'} on {names}", down)
    steps: list[Step] = []
    if case.begun:
        reason = f"The data is in place since {case.begun.began_at:%H:%M} UTC. This does the rest."
    elif case.backup:
        reason = f"The snapshot has revision {case.backup.summary.revision}. {_ranking(case)}"
        steps += [StageSnapshot(f"Verify and stage the snapshot on {names}", before), halt]
    else:
        reason = _ranking(case)
        steps += [halt, Salvage("Make a cluster of one from a copy of its data", down)]
    if events := case.events_keepers:
        text = f"Make the events cluster anew from a copy of {events[0].name}'s data"
        steps.append(SalvageEvents(text, down))
    if case.fenced:
        fenced = listed(host.name for host in case.fenced)
        steps.append(Fence(f"Fence {fenced}: set data and settings aside", down))
    if not case.begun:
        text = f"Set the old data aside on {names}, put the new in its place"
        steps.append(SwapData(text, State(Quorum(count, 0))))
    steps.append(Start("Start etcd, void old locks and records", after))
    if case.is_external:
        steps.append(RestartApiServers("Restart the API servers with these members", after))
    steps.append(AwaitApi("Wait until the API serves", after))
    return Plan(tuple(steps), reason.strip())


def survivors(observation: RestoreObservation) -> list[MemberHost]:
    """Those that have data, the freshest first."""
    hosts = (host for host in observation.own_hosts if observation.revision_at(host))
    return sorted(hosts, key=observation.revision_at, reverse=True)


def _ranking(case: RestoreCase) -> str:
    observation = case.observation
    ranked = listed(
        f"{host.name} {observation.revision_at(host)}" for host in survivors(observation)
    )
    return f"The members' revisions, freshest first: {ranked}." if ranked else ""


def restart_advice(case: RestoreCase) -> str | None:
    """If the hosts that are up have the data of a majority."""
    observation = case.observation
    voters = observation.voters_known_to(case.survivor) if case.survivor else []
    ids = {voter.id for voter in voters}
    # What runs at a member's address may have lost its disk, and begun a cluster of its own.
    up = [
        host
        for host in survivors(observation)
        if any(map(host.runs, voters))
        and len(ids & {m.id for m in observation.voters_known_to(host)}) > 1
    ]
    if case.begun or not voters or not Quorum(len(voters), len(up)).holds:
        return None
    lead = f"{listed(sorted(h.name for h in up))} can be reached, and would make a quorum"
    if stopped := sorted(host.name for host in up if not host.runs_etcd):
        return f"{lead}. Restart etcd on {listed(stopped, 'or')} instead: that loses nothing."
    return f"{lead}. All of them run etcd, so fix port 2380 or their certificates instead."


def cautions_about(case: RestoreCase) -> Iterator[str]:
    observation, backup, survivor = case.observation, case.backup, case.survivor
    if observation.outsiders:
        names = listed(f"{host.name} ({host.address})" for host in observation.outsiders)
        addresses = (host.address for host in (*case.keepers, *observation.outsiders))
        yield (
            f"nothing is done on {names}: the CA is this cluster's, but no member list ties the "
            f"two together. If that is no clone, add --endpoints {','.join(addresses)}."
        )
    if case.begun:
        if case.fenced:
            names = listed(host.name for host in case.fenced)
            yield f"{names} came back meanwhile. Any writes there are set aside, and not merged."
        return
    if advice := restart_advice(case):
        yield advice
    best = next(iter(survivors(observation)), None)
    if (
        survivor
        and best
        and (lag := observation.revision_at(best) - observation.revision_at(survivor))
    ):
        yield (
            f"{survivor.name} is not the freshest: {best.name} is {counted(lag, 'revision')} "
            f"ahead. To keep those too, run `{command('recover', '--from', best.name)}`."
        )
    if backup and not backup.is_ours:
        yield (
            f"{backup.place} seems to be another cluster's snapshot: this cluster's CA is nowhere "
            "in it. Its Nodes, tokens and encrypted Secrets would not fit these hosts."
        )
    elif backup:
        planes = (host for host in case.keepers if host.api_server)
        later = [host.name for host in planes if not any(map(host.runs, backup.summary.members))]
        if later:
            yield (
                f"the snapshot has no Node for {listed(later)}. A kubelet makes a new one, without "
                "the control plane's label and taint: put those back."
            )


def conclusion(case: RestoreCase) -> str:
    marker, names = case.marker, listed(host.name for host in case.keepers)
    what = f"Recovered from {names}" if marker.source == RECOVERY else f"Restored {names}"
    return f"{what}, and the API serves.{regrowth(case)}"


def regrowth(case: RestoreCase) -> str:
    def way_back(gone: Absentee) -> str:
        if case.is_external:
            return command("add", gone.address if gone.is_fenced else "HOST", "--role", "etcd")
        return command(
            "replace", gone.name, *(["--in-place"] if gone.is_fenced else ["--with", "HOST"])
        )

    if not (absentees := case.marker.absentees):
        return ""
    lines = map(way_back, sorted(absentees, key=lambda gone: not gone.is_fenced))
    loose = listed(gone.name for gone in absentees if not gone.is_fenced)
    warning = f" Keep {loose} off: old members that return can form a second cluster." * bool(loose)
    return f"{warning} To grow back:" + "".join(f"\n  {line}" for line in lines)


def record_of(
    marker: RestoreMarker, etcd: Etcd, words: tuple[str, ...], by: str, data_dir: str
) -> Intent:
    """So that `status` looks out for the members that were not fenced."""
    loose = (
        Departure(gone.name, gone.address, data_dir, was_rival=True, is_unerased=True)
        for gone in marker.absentees
        if not gone.is_fenced
    )
    return Intent(
        id=marker.stamp,
        words=words,
        cluster_id=etcd.cluster_id,
        replacements=tuple(map(Replacement, loose)),
        prior_members=tuple(member.id for member in etcd.members),
        survived_any_zone=False,
        started_by=by,
        started_at=marker.began_at,
        finished_at=marker.began_at,
    )
