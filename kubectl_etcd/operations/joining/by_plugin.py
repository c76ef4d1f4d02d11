"""A join that the plugin runs on the host."""

from kubectl_etcd.core.addresses import PEER_PORT, url
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.inheritance import inheritance
from kubectl_etcd.core.intent import Stage
from kubectl_etcd.core.plan import Action, Step
from kubectl_etcd.core.planner import blank_hosts
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import tokens
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.kubeadm.etcd_log import FATAL, TROUBLING
from kubectl_etcd.operations.joining import undo
from kubectl_etcd.operations.joining.headway import Stalled
from kubectl_etcd.operations.joining.newcomer import Newcomer, issue_token
from kubectl_etcd.operations.joining.watch import Overtaken, Watch
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import membership
from kubectl_etcd.operations.steps.membership import TryAgain
from kubectl_etcd.support.threads import each


def preflight_all(run: Run, step: Step) -> None:
    """So that the last host of several is not found unfit after the first has joined."""
    token = issue_token(run)

    def failure(new: Newcomer) -> str | None:
        if not (reached := new.host()):
            return f"{new.label} cannot be reached."
        host, facts = reached
        if facts.runs_job:
            run.follow(host, "an earlier preflight")
        state = preflight(run, host, new.configuration(host, facts, token, has_keys=False))
        jobs.stop(host)
        return (
            None if state.code == 0 else f"{new.label} fails kubeadm's checks:\n{cause_of(state)}"
        )

    try:
        swaps = blank_hosts(run.survey, run.intent)
        failures = each(failure, (Newcomer(run, run.intent.swaps.index(swap)) for swap in swaps))
    finally:
        tokens.revoke(run.session.api, run.intent.id)
    if any(failures):
        raise Failure("\n".join(filter(None, failures)))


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
    if new.arrival.stage is not Stage.STARTED:
        new.record(Stage.STARTED)
    if facts.leftovers:
        run.reporter.note(f"erasing what an earlier installation left on {new.label}")
        undo.erase(new, host, facts)
        raise TryAgain("the host was erased.")
    bring_files(new, host, facts)
    document = new.configuration(host, facts, issue_token(run), has_keys=True)
    if (state := preflight(run, host, document)).code != 0:
        raise _undone(new, host, cause_of(state))
    # The preflight pulls images, which can take minutes.
    if run.approved().plan.steps[0].key != (Action.JOIN, new.index):
        raise TryAgain("something else has to come first now.")
    _make_way_in_etcd(new, facts)
    run.check_lock()
    kubeadm.start(host, run.config, document, only_preflight=False)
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


def bring_files(new: Newcomer, host: Host, facts: HostFacts) -> None:
    run, donor = new.run, new.donor()
    assert donor is not None
    files = inheritance(run.config, donor[1], facts).files
    kubeadm.make_folders(host, donor[0], run.config)
    kubeadm.carry(donor[0], host, files, run.conduct.timeout)
    if files:
        others = [file for file in files if not file.startswith(f"{run.config.pki_dir}/")]
        run.reporter.note(f"copied from {donor[1].hostname}: {', '.join(['the CAs', *others])}")


def preflight(run: Run, host: Host, document: str) -> jobs.JobState:
    run.check_lock()
    kubeadm.start(host, run.config, document, only_preflight=True)
    return run.follow(host, "kubeadm's preflight")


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


def cause_of(state: jobs.JobState) -> str:
    return kubeadm.cause_in(state.log) if state.code else "  it was stopped, or the host restarted"


def _undone(new: Newcomer, host: Host, cause: str) -> Failure:
    complaints = (kubeadm.etcd_complaint(host, levels) for levels in (FATAL, TROUBLING))
    if complaint := next(filter(None, complaints), None):
        cause += f"\n  etcd there says: {complaint}"
    failure = f"kubeadm join failed on {new.label}:\n{cause}"
    if not undo.undo(new):
        return Failure(f"{failure}\nIts member is a voter already, and stays one.")
    undo.forget_if_untouched(new.run)
    return Failure(f"{failure}\nThe join was undone, on the host and in etcd.")
