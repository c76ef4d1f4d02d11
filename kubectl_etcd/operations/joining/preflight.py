"""Trying a join before it can cost anything: kubeadm's own checks, and the join's requests."""

from kubectl_etcd.core import fitness
from kubectl_etcd.core.fitness import Problem
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.plan import Action, Step
from kubectl_etcd.core.planner import unchecked
from kubectl_etcd.core.settings.applying import pods_for, proxy_variables
from kubectl_etcd.core.settings.model import Carried
from kubectl_etcd.core.verdicts import Outcome, Refused, Verdict
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import tokens
from kubectl_etcd.kubeadm import dry_run, settings
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.kubeadm.trial import Trial, Untried
from kubectl_etcd.operations.joining.newcomer import Newcomer, issue_token
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps.membership import TryAgain
from kubectl_etcd.support.threads import each, spawn


def of_all(run: Run, step: Step) -> None:
    swaps, token = unchecked(run.survey, run.intent), issue_token(run)

    def problems_of(new: Newcomer) -> tuple[Problem, ...]:
        if not (reached := new.host()):
            raise TryAgain(f"{new.label} cannot be reached.")
        host, facts = reached
        if facts.runs_job:
            run.follow(host, "an earlier job")
        found = problems(new, host, facts, token, is_joining=False)
        jobs.stop(host)
        return found

    newcomers = [Newcomer(run, run.intent.swaps.index(swap)) for swap in swaps]
    try:
        found = zip(newcomers, each(problems_of, newcomers), strict=True)
    finally:
        tokens.revoke(run.session.api, run.intent.id)
    if objections := tuple(fitness.objection(new.label, own) for new, own in found if own):
        raise Refused([Verdict("host-unfit", Outcome.REFUSED, objections)])


def problems(
    new: Newcomer, host: Host, facts: HostFacts, token: str, *, is_joining: bool
) -> tuple[Problem, ...]:
    """Before its join, a host has no keys yet, and may still run the node that it replaces."""
    run = new.run
    inputs = new.inputs(host, facts, token, is_joining=is_joining)
    run.check_lock()
    kubeadm.start_preflight(host, inputs)
    is_tried = is_joining and (Action.PREFLIGHT, 0) in run.done
    tried = spawn(lambda: [] if is_tried else _trial(new, host, facts, token))
    state = run.follow(host, "kubeadm's preflight")
    for image in kubeadm.untried_images(state.log):
        run.reporter.warn(f"{new.label} has no crictl, so pulling {image} could not be tried.")
    found = list(fitness.of_kubeadm(dry_run.errors_in(state.log))) if state.code else []
    if state.code != 0 and not found:
        found = [Problem("Preflight", " ".join(cause_of(state).split()), is_certain=True)]
    return (*found, *fitness.standing(tried.result(), run.conduct.ignored_preflight))


def cause_of(state: jobs.JobState) -> str:
    return kubeadm.cause_in(state.log) if state.code else "  it was stopped, or the host restarted"


def _trial(new: Newcomer, host: Host, facts: HostFacts, token: str) -> list[Problem]:
    run, carried, donor = new.run, new.arrival.carried or Carried(), new.needed_donor()
    own = spawn(lambda: settings.read(host, run.config).node.kubelet)
    theirs = spawn(
        lambda: [new.text_of(copy) for copy in carried.copies if copy.renames is not None]
    )
    trial = Trial(
        new.arrival.name,
        host,
        donor.host,
        donor.seat.node,
        new.server,
        new.ca,
        token,
        pods=pods_for(carried, new.built(host)),
        proxy_variables=proxy_variables(own.result(), theirs.result()),
    )
    findings = trial.findings()
    for gap in (found for found in findings if isinstance(found, Untried)):
        run.reporter.warn(f"{gap.what} could not be tried beforehand: {gap.why}.")
    return [found for found in findings if isinstance(found, Problem)]
