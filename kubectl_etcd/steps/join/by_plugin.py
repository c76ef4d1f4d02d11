"""A join that the plugin runs on the host."""

from kubectl_etcd.core import fitness
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.inheritance import inheritance
from kubectl_etcd.core.model.addresses import PEER_PORT, url
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.settings.copies import is_there
from kubectl_etcd.core.settings.model import Carried
from kubectl_etcd.engine.control import TryAgain
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.node import belongings
from kubectl_etcd.node import join as kubeadm
from kubectl_etcd.node.etcd_log import FATAL, TROUBLING
from kubectl_etcd.steps.join import preflight, undo
from kubectl_etcd.steps.join.newcomer import Newcomer
from kubectl_etcd.steps.join.preflight import cause_of
from kubectl_etcd.steps.join.progress import Stalled
from kubectl_etcd.steps.join.watch import Overtaken, Watch


def follow_earlier_job(new: Newcomer) -> bool:
    if not (reached := new.host()) or not reached[1].runs_job:
        return False
    new.control.note(f"waiting for an earlier join or reset on {new.label}")
    _see_through(new, reached[0], is_ours=False)
    return True


def join(new: Newcomer, *, was_tried: bool) -> None:
    if not (reached := new.host()):
        raise TryAgain(f"{new.label} cannot be reached.")
    host, facts = reached
    begin(new, host, facts)
    if facts.leftovers:
        new.control.note(f"erasing what an earlier installation left on {new.label}")
        undo.erase(new, host, facts)
        raise TryAgain("the host was erased.")
    bring_files(new, host, facts)
    token = new.issue_token()
    if unfit := objection_to(new, host, facts, token, was_tried=was_tried):
        undo.undo(new)
        undo.forget_if_untouched(new)
        raise Failure(f"{unfit}\nThe join was undone.")
    new.control.judge_again()  # the preflight pulls images, which can take minutes
    _make_way_in_etcd(new, facts)
    new.start_kubeadm(host, facts, token)
    _see_through(new, host, is_ours=True)


def _make_way_in_etcd(new: Newcomer, facts: HostFacts) -> None:
    member = new.member()
    if not kubeadm.adopts_a_learner(facts):
        if member and member.is_learner:
            new.members.remove(member)
        else:
            new.members.confirm_as_judged()
        new.control.note("running kubeadm join, which sees that the new member is a learner first")
        return
    if not member:
        new.members.confirm_as_judged()
        new.members.add_learner(url(new.arrival.address, PEER_PORT))
    if member := new.member():
        new.control.note(f"member {member.hex_id} is a learner; running kubeadm join")


def begin(new: Newcomer, host: Host, facts: HostFacts) -> None:
    """From here on, all that is on the host counts as the join's own, and may be erased."""
    if new.arrival.stage is not Stage.STARTED:
        if facts.node_leftovers:
            new.keeper.keep_settings(host, facts, new.label, None)
        new.save(Stage.STARTED)


def bring_files(new: Newcomer, host: Host, facts: HostFacts) -> None:
    donor, carried = new.needed_donor(), new.arrival.carried or Carried()
    files, seconds = inheritance(new.observer.config, donor.facts, facts).files, new.control.timeout
    belongings.make_folders(host, donor.host, new.observer.config, carried.folders)
    belongings.carry(donor.host, host, {path: donor.facts.files[path] for path in files}, seconds)
    if files:
        others = [file for file in files if not file.startswith(f"{new.observer.config.pki_dir}/")]
        new.control.note(f"copied from {donor.facts.hostname}: {', '.join(['the CAs', *others])}")
    for copy in (c for c in carried.copies if c.path not in files and not is_there(c, facts)):
        if not (holder := new.holder_of(copy)):
            continue  # the operator has accepted that
        if copy.renames is None:
            belongings.carry(holder, host, {copy.path: copy.sha256}, seconds)
        else:
            belongings.carry_renamed(holder, host, copy)
    if carried.copies:
        belongings.reload_units(host)


def objection_to(
    new: Newcomer, host: Host, facts: HostFacts, token: str, *, was_tried: bool
) -> str | None:
    problems = preflight.problems(new, host, facts, token, is_joining=True, was_tried=was_tried)
    if not problems:
        return None
    found = fitness.objection(new.label, problems)
    return found.message + "".join(f"\n  {line}" for line in found.fix.splitlines())


def _see_through(new: Newcomer, host: Host, *, is_ours: bool) -> None:
    """An earlier run's job that fails is only waited for: the next look shows what it left."""
    watch = Watch(new, host)
    try:
        state = watch.until_the_job_ends()
        if state.code and kubeadm.gave_up_on_learner(state.log):
            watch.until_it_is_promoted()
        elif state.code != 0 and is_ours:
            raise Stalled(cause_of(state).lstrip())
    except Overtaken as cause:
        jobs.stop(host)
        undo.undo(new)
        raise TryAgain(str(cause)) from None
    except Stalled as cause:
        raise _undone(new, host, f"  {cause}") from None


def _undone(new: Newcomer, host: Host, cause: str) -> Failure:
    complaints = (kubeadm.etcd_complaint(host, levels) for levels in (FATAL, TROUBLING))
    if complaint := next(filter(None, complaints), None):
        cause += f"\n  etcd there says: {complaint}"
    failure = f"kubeadm join failed on {new.label}:\n{cause}"
    if not undo.undo(new):
        return Failure(f"{failure}\nIts member is a voter already, and stays one.")
    undo.forget_if_untouched(new)
    failure += "\nThe join was undone, on the host and in etcd."
    if new.arrival.carried and not new.arrival.carried.is_empty:
        failure += " If a setting that was carried over is the cause, add --without-setting=TEXT."
    return Failure(failure)
