"""Guards on `snapshot restore` and `recover`."""

import shlex
from collections.abc import Iterable

from kubectl_etcd.commands.restore.guards import clones
from kubectl_etcd.commands.restore.plan import RestoreCase, restart_advice
from kubectl_etcd.core import advice
from kubectl_etcd.core.model import restore_marker
from kubectl_etcd.core.model.members import CORRUPT, Member
from kubectl_etcd.core.model.nodes import ETCD, MANIFESTS_DIR
from kubectl_etcd.core.model.restore_observation import RestoreObservation
from kubectl_etcd.core.safety.case import Remarks
from kubectl_etcd.core.safety.health import REVISION_LEAP
from kubectl_etcd.core.safety.judge import Guards
from kubectl_etcd.core.safety.manifest_copies import about_copies
from kubectl_etcd.core.safety.quorum import Quorum
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.snapshots import SNAPSHOT_HEADROOM
from kubectl_etcd.core.words import command, counted, listed, release_of

# A fence only renames, and makes two folders.
FENCE_BYTES = 1024**2
OLDEST_THAT_BUMPS = (3, 5, 10)
UNFIT_FLAGS = {
    "force-new-cluster": "which would split the members at every start. Take it out",
    "wal-dir": "and only a log within the data folder can be replaced. Move it there",
}


def has_quorum(case: RestoreCase) -> Remarks:
    observation, survivor = case.observation, case.survivor
    own = observation.view_from(survivor) if survivor else None
    if not survivor or (case.begun and own and own.has_quorum):
        return
    for view in observation.views:
        # A member that lost its disk may have begun an empty cluster of its own.
        is_upstart = view.revision < observation.revision_at(survivor)
        if view.has_quorum and (any(map(survivor.runs, view.members)) or not is_upstart):
            names = _names(m for m in view.members if not m.is_learner)
            yield Objection(
                f"the cluster of {names} has a quorum, so nothing needs recovering.\n"
                "Replace a dead node, or restore a snapshot. To see what is wrong:",
                command("status"),
            )
            return
    voters, probe = observation.voters_known_to(survivor), observation.probe_at(survivor.addresses)
    unasked = [member for member in voters if _may_serve(observation, member)]
    if case.begun and not observation.api_serves:
        return
    if probe and probe.status and probe.status.leader:
        yield Objection(f"{survivor.name} follows a leader just now.\nRun this again in a moment.")
    elif observation.api_serves and not any(view.has_quorum for view in observation.views):
        yield Objection(
            f"the API serves, so members that {survivor.name} cannot reach have a quorum.\n"
            "To see them:",
            command("status", "--host-access", "pod"),
        )
    elif voters and Quorum(len(voters), len(unasked)).holds:
        yield Objection(
            f"{_names(unasked)} could not be asked, and would make a quorum.\n"
            "Fix the access to them. To see why:",
            command("status", "--host-access", "ssh"),
        )


def _names(members: Iterable[Member]) -> str:
    return listed(sorted(m.name or m.all_addresses[0] for m in members))


def _may_serve(observation: RestoreObservation, member: Member) -> bool:
    probe, host = observation.probe_at(member.all_addresses), observation.host_of(member)
    was_asked = probe and (probe.status or probe.silent_from) and not probe.tls_failure
    return not was_asked and (not host or host.runs_etcd)


def _locked(case: RestoreCase) -> Remarks:
    if case.observation.lock_holder:
        yield advice.about_lock(case.observation.lock_holder)
    hosts = case.observation.own_hosts
    if later := [own for h in hosts for own in (h, h.events) if own and own.later_format]:
        files = dict.fromkeys(f"{own.data_dir}/member/{restore_marker.FILE}" for own in later)
        yield Objection(
            f"a later release has begun a restore or a recovery on "
            f"{listed(dict.fromkeys(own.name for own in later))}: its marker has format "
            f"{later[0].later_format}.\nFinish it with that release. Or, to begin afresh, run "
            "there, as root:",
            shlex.join(("rm", "-f", *files)),
        )


def _external_etcd(case: RestoreCase) -> Remarks:
    for host in (*case.keepers, *case.fenced):
        if host.own and host.unit and not host.own.program:
            yield Objection(
                f"etcd on {host.name} is started by a script, as for Docker, so its programs are "
                "not known.\nUse the tool that installed it."
            )


def _unsupported_version(case: RestoreCase) -> Remarks:
    stored = case.backup and release_of(case.backup.summary.storage_version)
    for host in case.keepers:
        tag = host.etcd.image.partition("@")[0].rpartition(":")[2] if host.etcd else ""
        if not (runs := release_of(tag)):
            continue
        if runs < OLDEST_THAT_BUMPS:
            why = "which cannot raise the revision. Name 3.5.10 or later"
        elif stored and stored[:2] > runs[:2]:
            why = f"and the snapshot is of {stored[0]}.{stored[1]}. Name that version"
        else:
            continue
        yield Objection(f"{host.name} has etcd {tag}, {why} in its etcd.yaml first.")


def _alarm(case: RestoreCase) -> Remarks:
    alarms = case.backup.summary.alarms if case.backup else ()
    if any(alarm.kind == CORRUPT for alarm in alarms):
        yield Objection(
            "the snapshot was taken under CORRUPT, so it may hold the bad data.\n"
            "Choose an earlier one. Accepting disarms the alarm.",
            acceptable=True,
        )


def _host_access(case: RestoreCase) -> Remarks:
    observation = case.observation
    if not case.keepers:
        lines = "".join(
            f"  {at}: {why.message}\n" for at, why in sorted(observation.failures.items())
        )
        yield Objection(
            f"no host with an etcd member of this cluster was reached.\n{lines}"
            "Fix the SSH access, or name a control-plane host with --endpoints ADDRESS."
        )
    for host in case.keepers:
        probe = observation.probe_at(host.addresses)
        if probe and not probe.status and not probe.silent_from and probe.obstacle:
            yield Objection(
                f"etcd on {host.name} could not be asked, now or afterwards: {probe.obstacle}.\n"
                "Fix that first."
            )
    absent = (member for member in case.unfenced if not observation.has_lost_its_address(member))
    probes = {m: observation.probe_at(m.all_addresses) for m in absent if not m.is_learner}
    alive = [member for member, probe in probes.items() if probe and probe.passed_read]
    view = next(
        (v for v in observation.views if v.has_quorum and set(alive) & set(v.members)), None
    )
    voters = sum(not member.is_learner for member in view.members) if view else 0
    has_others = any(host.runs(member) for host in observation.outsiders for member in alive)
    if case.keepers and not case.begun and (has_others or Quorum(voters, len(alive)).holds):
        yield Objection(
            f"{_names(alive)} would go on as a second cluster, and cannot be "
            f"stopped: {observation.why_unreached(alive[0])}\nFix the access, or stop them "
            "yourself."
        )


def _wrong_host(case: RestoreCase) -> Remarks:
    host = case.survivor
    if host and host.etcd and host not in case.observation.own_hosts:
        why = "another cluster's CA or data than your kubeconfig" if host.ca_pins else "no CA"
        yield Objection(f"{host.hostname} has {why}.\nSee to --context and your SSH settings.")


def _host_unfit(case: RestoreCase) -> Remarks:
    for host in case.keepers:
        if not host.etcd or not host.peer_urls:
            yield Objection(
                f"{host.name} has no usable {MANIFESTS_DIR}/etcd.yaml or /etc/etcd.env.\n"
                "Put it back, or choose another host."
            )
            continue
        if case.survivor and not host.db_bytes:
            message = f"{host.name} has no database in {host.data_dir}.\nChoose another host, or:"
            yield Objection(message, advice.RESTORE)
        if not host.has_tools and not case.begun and not host.unit:
            yield Objection(
                f"etcd does not run on {host.name}, and ctr does not find {host.etcd.image}.\n"
                "Pull that image there, or put etcd, etcdctl and etcdutl on root's PATH."
            )
        for flag, why in UNFIT_FLAGS.items():
            if host.etcd.flag(flag) not in (None, "", "false"):
                yield Objection(f"etcd on {host.name} is set to use --{flag}, {why} first.")


def _manifest_copies(case: RestoreCase) -> Remarks:
    """One could start etcd on other data, or on none while the data is swapped."""
    for host in case.observation.own_hosts:
        yield from about_copies(host.name, ETCD, host.manifest_copies, has_own=bool(host.own))


def _disk_space(case: RestoreCase) -> Remarks:
    for host in (host for host in case.fenced if host.free_bytes < FENCE_BYTES):
        yield Objection(
            f"{host.name} cannot be fenced: {host.data_dir} is full, or read-only.\n"
            "Fix that; or power it off, and add --accept unfenced."
        )
    needs = []
    for host in () if case.begun else case.keepers:
        copies = 2 * case.backup.summary.size if case.backup else host.data_bytes + host.db_bytes
        needs.append((host, copies + SNAPSHOT_HEADROOM))
    copied = max((host.data_bytes + host.db_bytes for host in case.events_keepers), default=0)
    needs += [(host, copied + SNAPSHOT_HEADROOM) for host in case.events_keepers]
    for host, needed in needs:
        if host.free_bytes < needed:
            yield advice.about_space(host.name, host.data_dir, host.free_bytes, needed)


def _data_loss(case: RestoreCase) -> Remarks:
    if case.backup:
        lost = case.highest_revision - case.backup.summary.revision
        # A difference that spans an earlier restore counts no writes.
        amount = f", about {counted(lost, 'write')}," if 0 < lost < REVISION_LEAP else ""
        message = f"all that came after the snapshot{amount} is undone. The old data is set aside."
        yield Objection(message, acceptable=True)
    elif case.survivor:
        message = (
            f"any write that did not reach {case.survivor.name} is lost, even if acknowledged."
        )
        yield Objection("\n".join(filter(None, (message, restart_advice(case)))), acceptable=True)


def _unfenced(case: RestoreCase) -> Remarks:
    if case.keepers and (loose := case.unfenced):
        lines = (f"  {_names([m])}: {case.observation.why_unreached(m)}\n" for m in loose)
        yield Objection(
            "old members cannot be fenced. If they start again, they may form a second cluster "
            f"behind the same endpoint.\n{''.join(lines)}"
            "Fix the access, or see that they stay off.",
            acceptable=True,
        )


RESTORE_GUARDS: Guards[RestoreCase] = {
    "has-quorum": (has_quorum,),
    "locked": (_locked,),
    "external-etcd": (_external_etcd,),
    "unsupported-version": (_unsupported_version,),
    "alarm": (_alarm,),
    "host-access": (_host_access,),
    "wrong-host": (_wrong_host, clones.which_cluster, clones.same_machines, clones.survivors_peers),
    "host-unfit": (_host_unfit, _manifest_copies),
    "disk-space": (_disk_space,),
    "data-loss": (_data_loss,),
    "unfenced": (_unfenced, clones.old_members),
}
