"""Who makes up the new cluster, who is kept out of it, and the steps from here to there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from kubectl_etcd.core.backups import Place, Summary
from kubectl_etcd.core.intent import Departure, Intent, Swap
from kubectl_etcd.core.members import Etcd, Member
from kubectl_etcd.core.plan import Action, Plan, Step
from kubectl_etcd.core.probes import REVISION_LEAP
from kubectl_etcd.core.quorum import Quorum
from kubectl_etcd.core.rescue.scene import MemberHost, Scene, View
from kubectl_etcd.core.rescue.ticket import RECOVERY, Absentee, Ticket
from kubectl_etcd.core.words import command, counted, listed

# For writes that come after the look, or that only a member out of reach has.
REVISION_MARGIN = 10**8
# Later than this, a restore begins again, and a recovery no longer fences a working majority.
CONTINUED_WITHIN = timedelta(hours=1)


@dataclass(frozen=True)
class Backup:
    place: Place
    summary: Summary
    # Whether the hosts' CA is found in it.
    is_ours: bool


@dataclass(frozen=True)
class Rescue:
    """From a backup, or else from a survivor."""

    scene: Scene
    backup: Backup | None = None
    survivor: MemberHost | None = None

    @property
    def source(self) -> str:
        return self.backup.summary.sha256 if self.backup else RECOVERY

    @cached_property
    def _latest(self) -> View | None:
        views = self.scene.views
        if self.backup and self.backup.is_ours:  # every disk may be blank
            views.append(View(self.backup.summary.revision, self.backup.summary.members))
        # The data of a clone, and a snapshot that is carried to one, list the original's members.
        hosts = self.scene.own_hosts
        views = [view for view in views if any(h.runs(m) for h in hosts for m in view.members)]
        return max(views, key=lambda view: view.revision, default=None)

    @cached_property
    def keepers(self) -> list[MemberHost]:
        """The hosts of the new cluster."""
        if self.survivor:
            return [self.survivor]
        able = [host for host in self.scene.own_hosts if host.etcd]
        if not self._latest:
            return able
        # Hosts that are behind the snapshot were rebuilt since, or have lost their disks.
        views = [self._latest] + self.scene.views * (self._latest not in self.scene.views)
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
        hosts = self.scene.own_hosts
        return [host for host in hosts if host not in self.keepers and host.may_run_a_member]

    @cached_property
    def old_members(self) -> list[Member]:
        own = self.survivor and self.scene.view_from(self.survivor)
        views = [self._latest, own, *(view for view in self.scene.views if view.has_quorum)]
        members = (m for view in views if view for m in view.members if m.name or not m.is_learner)
        by_address = {member.all_addresses[0]: member for member in reversed(list(members))}
        return sorted(by_address.values(), key=lambda member: (member.name, member.addresses))

    @property
    def unfenced(self) -> list[Member]:
        return [member for member in self.old_members if not self.scene.host_of(member)]

    @cached_property
    def begun(self) -> Ticket | None:
        """Of an earlier run that has put its data in place on every host."""
        tickets = {host.ticket for host in self.keepers}
        ticket = tickets.pop() if len(tickets) == 1 else None
        if not ticket:
            return None
        is_old = self.scene.now - ticket.began_at > CONTINUED_WITHIN
        if is_old and (self.backup or self._others_serve):
            return None
        members = self._latest.members if self._latest else ()
        is_same = sorted(ticket.addresses) == sorted(host.address for host in self.keepers)
        is_whole = len(members) == len(ticket.addresses)
        return ticket if ticket.source == self.source and is_same and is_whole else None

    @property
    def _others_serve(self) -> bool:
        own = self.survivor and self.scene.view_from(self.survivor)
        return any(view.has_quorum and view != own for view in self.scene.views)

    @property
    def highest_revision(self) -> int:
        revisions = [view.revision for view in self.scene.views]
        revisions += map(self.scene.revision_at, self.scene.own_hosts)
        return max(*revisions, 0, self.backup.summary.revision if self.backup else 0)

    @cached_property
    def ticket(self) -> Ticket:
        absentees = (
            Absentee(self._name_of(m), m.all_addresses[0], m not in self.unfenced)
            for m in self.old_members
            if not m.is_learner and not any(host.runs(m) for host in self.keepers)
        )
        return self.begun or Ticket(
            self.source,
            self.scene.now.replace(microsecond=0),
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


def plan_rescue(rescue: Rescue) -> Plan:
    names, count = listed(host.name for host in rescue.keepers), len(rescue.keepers)
    voters = sum(not member.is_learner for member in rescue.old_members)
    healthy = sum(probe.passed_read for probe in rescue.scene.own_probes)
    before, down, after = (
        Quorum(voters, min(voters, healthy)),
        Quorum(voters, 0),
        Quorum(count, count),
    )
    halt = (
        Action.HALT,
        f"Stop {'etcd' if rescue.is_external else 'the control plane'} on {names}",
        down,
    )
    course: list[tuple[Action, str, Quorum]] = []
    if rescue.begun:
        reason = (
            f"The data is in place since {rescue.begun.began_at:%H:%M} UTC. This does the rest."
        )
    elif rescue.backup:
        reason = f"The snapshot has revision {rescue.backup.summary.revision}. {_ranking(rescue)}"
        course += [(Action.STAGE, f"Verify and stage the snapshot on {names}", before), halt]
    else:
        reason = _ranking(rescue)
        course += [halt, (Action.SALVAGE, "Make a cluster of one from a copy of its data", down)]
    if events := rescue.events_keepers:
        text = f"Make the events cluster anew from a copy of {events[0].name}'s data"
        course.append((Action.SALVAGE_EVENTS, text, down))
    if rescue.fenced:
        fenced = listed(host.name for host in rescue.fenced)
        course.append((Action.FENCE, f"Fence {fenced}: set data and settings aside", down))
    if not rescue.begun:
        text = f"Set the old data aside on {names}, put the new in its place"
        course.append((Action.SWAP, text, Quorum(count, 0)))
    course.append((Action.START, "Start etcd, void old locks and records", after))
    if rescue.is_external:
        course.append((Action.REPOINT_SERVERS, "Restart the API servers with these members", after))
    course.append((Action.AWAIT_API, "Wait until the API serves", after))
    steps = (Step(action, text, 0, quorum, 0, ()) for action, text, quorum in course)
    return Plan(tuple(steps), reason.strip())


def survivors(scene: Scene) -> list[MemberHost]:
    """Those that have data, the freshest first."""
    hosts = (host for host in scene.own_hosts if scene.revision_at(host))
    return sorted(hosts, key=scene.revision_at, reverse=True)


def _ranking(rescue: Rescue) -> str:
    scene = rescue.scene
    ranked = listed(f"{host.name} {scene.revision_at(host)}" for host in survivors(scene))
    return f"The members' revisions, freshest first: {ranked}." if ranked else ""


def restart_advice(rescue: Rescue) -> str | None:
    """If the hosts that are up have the data of a majority."""
    scene = rescue.scene
    voters = scene.voters_known_to(rescue.survivor) if rescue.survivor else []
    ids = {voter.id for voter in voters}
    # What runs at a member's address may have lost its disk, and begun a cluster of its own.
    up = [
        host
        for host in survivors(scene)
        if any(map(host.runs, voters))
        and len(ids & {m.id for m in scene.voters_known_to(host)}) > 1
    ]
    if rescue.begun or not voters or not Quorum(len(voters), len(up)).holds:
        return None
    lead = f"{listed(sorted(h.name for h in up))} can be reached, and would make a quorum"
    if stopped := sorted(host.name for host in up if not host.runs_etcd):
        return f"{lead}. Restart etcd on {listed(stopped, 'or')} instead: that loses nothing."
    return f"{lead}. All of them run etcd, so mend port 2380 or their certificates instead."


def cautions_about(rescue: Rescue) -> Iterator[str]:
    scene, backup, survivor = rescue.scene, rescue.backup, rescue.survivor
    if scene.outsiders:
        names = listed(f"{host.name} ({host.address})" for host in scene.outsiders)
        addresses = (host.address for host in (*rescue.keepers, *scene.outsiders))
        yield (
            f"nothing is done on {names}: the CA is this cluster's, but no member list ties the "
            f"two together. If that is no clone, add --endpoints {','.join(addresses)}."
        )
    if rescue.begun:
        if rescue.fenced:
            names = listed(host.name for host in rescue.fenced)
            yield f"{names} came back meanwhile. Any writes there are set aside, and not merged."
        return
    if advice := restart_advice(rescue):
        yield advice
    best = next(iter(survivors(scene)), None)
    if survivor and best and (lag := scene.revision_at(best) - scene.revision_at(survivor)):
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
        planes = (host for host in rescue.keepers if host.api_server)
        later = [host.name for host in planes if not any(map(host.runs, backup.summary.members))]
        if later:
            yield (
                f"the snapshot has no Node for {listed(later)}. A kubelet makes a new one, without "
                "the control plane's label and taint: put those back."
            )


def conclusion(rescue: Rescue) -> str:
    ticket, names = rescue.ticket, listed(host.name for host in rescue.keepers)
    what = f"Recovered from {names}" if ticket.source == RECOVERY else f"Restored {names}"
    return f"{what}, and the API serves.{regrowth(rescue)}"


def regrowth(rescue: Rescue) -> str:
    def way_back(gone: Absentee) -> str:
        if rescue.is_external:
            return command("add", gone.address if gone.is_fenced else "HOST", "--role", "etcd")
        return command(
            "replace", gone.name, *(["--in-place"] if gone.is_fenced else ["--with", "HOST"])
        )

    if not (absentees := rescue.ticket.absentees):
        return ""
    lines = map(way_back, sorted(absentees, key=lambda gone: not gone.is_fenced))
    loose = listed(gone.name for gone in absentees if not gone.is_fenced)
    warning = f" Keep {loose} off: old members that return can form a second cluster." * bool(loose)
    return f"{warning} To grow back:" + "".join(f"\n  {line}" for line in lines)


def record_of(ticket: Ticket, etcd: Etcd, words: tuple[str, ...], by: str, data_dir: str) -> Intent:
    """So that `status` looks out for the members that were not fenced."""
    loose = (
        Departure(gone.name, gone.address, data_dir, was_rival=True, is_unerased=True)
        for gone in ticket.absentees
        if not gone.is_fenced
    )
    return Intent(
        id=ticket.stamp,
        words=words,
        cluster_id=etcd.cluster_id,
        swaps=tuple(map(Swap, loose)),
        prior_members=tuple(member.id for member in etcd.members),
        survived_any_zone=False,
        started_by=by,
        started_at=ticket.began_at,
        finished_at=ticket.began_at,
    )
