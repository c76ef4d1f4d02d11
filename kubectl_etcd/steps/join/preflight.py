"""Trying a join before it can cost anything: kubeadm's own checks, and the join's requests."""

from collections.abc import Sequence

from kubectl_etcd.core import fitness
from kubectl_etcd.core.fitness import Problem
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.safety.verdicts import Outcome, Refused, Verdict
from kubectl_etcd.core.settings.applying import pods_for, proxy_variables
from kubectl_etcd.core.settings.model import Carried
from kubectl_etcd.engine.control import TryAgain
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kube import tokens
from kubectl_etcd.node import dry_run, settings
from kubectl_etcd.node import join as kubeadm
from kubectl_etcd.node.trial import Trial, Untried
from kubectl_etcd.steps.join.newcomer import Newcomer
from kubectl_etcd.support.threads import each, spawn


def of_all(newcomers: Sequence[Newcomer]) -> None:
    first = newcomers[0]
    token = first.issue_token()  # an operation has one

    def problems_of(new: Newcomer) -> tuple[Problem, ...]:
        if not (reached := new.host()):
            raise TryAgain(f"{new.label} cannot be reached.")
        host, facts = reached
        if facts.runs_job:
            new.control.follow(host, "an earlier job")
        found = problems(new, host, facts, token, is_joining=False)
        jobs.stop(host)
        return found

    try:
        found = zip(newcomers, each(problems_of, newcomers), strict=True)
    finally:
        tokens.revoke(first.api, first.intent.id)
    if objections := tuple(fitness.objection(new.label, own) for new, own in found if own):
        raise Refused([Verdict("host-unfit", Outcome.REFUSED, objections)])


def problems(
    new: Newcomer,
    host: Host,
    facts: HostFacts,
    token: str,
    *,
    is_joining: bool,
    was_tried: bool = False,
) -> tuple[Problem, ...]:
    """Before its join, a host has no keys yet, and may still run the node that it replaces."""
    inputs = new.inputs(host, facts, token, is_joining=is_joining)
    new.control.lock.check()
    kubeadm.start_preflight(host, inputs)
    tried = spawn(lambda: [] if was_tried else _trial(new, host, facts, token))
    state = new.control.follow(host, "kubeadm's preflight")
    for image in kubeadm.untried_images(state.log):
        new.control.warn(f"{new.label} has no crictl, so pulling {image} could not be tried.")
    found = list(fitness.of_kubeadm(dry_run.errors_in(state.log))) if state.code else []
    if state.code != 0 and not found:
        found = [Problem("Preflight", " ".join(cause_of(state).split()), is_certain=True)]
    return (*found, *fitness.standing(tried.result(), new.options.ignored_preflight))


def cause_of(state: jobs.JobState) -> str:
    return kubeadm.cause_in(state.log) if state.code else "  it was stopped, or the host restarted"


def _trial(new: Newcomer, host: Host, facts: HostFacts, token: str) -> list[Problem]:
    carried, donor = new.arrival.carried or Carried(), new.needed_donor()
    own = spawn(lambda: settings.read(host, new.observer.config).node.kubelet)
    theirs = spawn(
        lambda: [new.text_of(copy) for copy in carried.copies if copy.renames is not None]
    )
    trial = Trial(
        new.arrival.name,
        host,
        donor.host,
        donor.cp_node.node,
        new.server,
        new.ca,
        token,
        pods=pods_for(carried, new.built(host)),
        proxy_variables=proxy_variables(own.result(), theirs.result()),
    )
    findings = trial.findings()
    for gap in (found for found in findings if isinstance(found, Untried)):
        new.control.warn(f"{gap.what} could not be tried beforehand: {gap.why}.")
    return [found for found in findings if isinstance(found, Problem)]
