"""A join that the plugin runs on the host."""

from kubectl_etcd.core import fitness
from kubectl_etcd.core.addresses import PEER_PORT, url
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.inheritance import inheritance
from kubectl_etcd.core.intent import Stage
from kubectl_etcd.core.plan import Action
from kubectl_etcd.core.settings.copies import is_there
from kubectl_etcd.core.settings.model import Carried
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm import belongings
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.kubeadm.etcd_log import FATAL, TROUBLING
from kubectl_etcd.operations.joining import preflight, undo
from kubectl_etcd.operations.joining.headway import Stalled
from kubectl_etcd.operations.joining.newcomer import Newcomer, issue_token
from kubectl_etcd.operations.joining.preflight import cause_of
from kubectl_etcd.operations.joining.watch import Overtaken, Watch
from kubectl_etcd.operations.steps import keep_settings, membership
from kubectl_etcd.operations.steps.membership import TryAgain


def follow_earlier_job(new: Newcomer) -> bool:
    if not (reached := new.host()) or not reached[1].runs_job:
        return False
    new.run.reporter.note(f"waiting for an earlier join or reset on {new.label}")
    _see_through(new, reached[0], is_ours=False)
    return True


def join(new: Newcomer) -> None:
    run = new.run
    if not (reached := new.host()):
        raise TryAgain(f"{new.label} cannot be reached.")
    host, facts = reached
    begin(new, host, facts)
    if facts.leftovers:
        run.reporter.note(f"erasing what an earlier installation left on {new.label}")
        undo.erase(new, host, facts)
        raise TryAgain("the host was erased.")
    bring_files(new, host, facts)
    token = issue_token(run)
    if unfit := objection_to(new, host, facts, token):
        undo.undo(new)
        undo.forget_if_untouched(run)
        raise Failure(f"{unfit}\nThe join was undone.")
    # The preflight pulls images, which can take minutes.
    if run.approved().plan.steps[0].key != (Action.JOIN, new.index):
        raise TryAgain("something else has to come first now.")
    _make_way_in_etcd(new, facts)
    new.start_kubeadm(host, facts, token)
    _see_through(new, host, is_ours=True)


def _make_way_in_etcd(new: Newcomer, facts: HostFacts) -> None:
    run, member = new.run, new.member()
    if not kubeadm.adopts_a_learner(facts):
        if member and member.is_learner:
            membership.remove(run, member)
        else:
            membership.confirm_as_judged(run)
        run.reporter.note("running kubeadm join, which sees that the new member is a learner first")
        return
    if not member:
        membership.confirm_as_judged(run)
        membership.add_learner(run, url(new.arrival.address, PEER_PORT))
    if member := new.member():
        run.reporter.note(f"member {member.hex_id} is a learner; running kubeadm join")


def begin(new: Newcomer, host: Host, facts: HostFacts) -> None:
    """From here on, all that is on the host counts as the join's own, and may be erased."""
    if new.arrival.stage is not Stage.STARTED:
        if facts.node_leftovers:
            keep_settings.keep(new.run, host, facts, new.label, None)
        new.record(Stage.STARTED)


def bring_files(new: Newcomer, host: Host, facts: HostFacts) -> None:
    run, donor, carried = new.run, new.needed_donor(), new.arrival.carried or Carried()
    files, seconds = inheritance(run.config, donor.facts, facts).files, run.conduct.timeout
    belongings.make_folders(host, donor.host, run.config, carried.folders)
    belongings.carry(donor.host, host, {path: donor.facts.files[path] for path in files}, seconds)
    if files:
        others = [file for file in files if not file.startswith(f"{run.config.pki_dir}/")]
        run.reporter.note(f"copied from {donor.facts.hostname}: {', '.join(['the CAs', *others])}")
    for copy in (c for c in carried.copies if c.path not in files and not is_there(c, facts)):
        if not (holder := new.holder_of(copy)):
            continue  # the operator has accepted that
        if copy.renames is None:
            belongings.carry(holder, host, {copy.path: copy.sha256}, seconds)
        else:
            belongings.carry_renamed(holder, host, copy)
    if carried.copies:
        belongings.reload_units(host)


def objection_to(new: Newcomer, host: Host, facts: HostFacts, token: str) -> str | None:
    if not (problems := preflight.problems(new, host, facts, token, is_joining=True)):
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
    undo.forget_if_untouched(new.run)
    failure += "\nThe join was undone, on the host and in etcd."
    if new.arrival.carried and not new.arrival.carried.is_empty:
        failure += " If a setting that was carried over is the cause, add --without-setting=TEXT."
    return Failure(failure)
