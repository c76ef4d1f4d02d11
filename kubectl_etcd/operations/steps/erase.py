"""Resetting a host whose member is gone."""

from dataclasses import replace

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Departure
from kubectl_etcd.core.nodes import STATE_DIR
from kubectl_etcd.core.plan import Step
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.jobs import JOB_DIR
from kubectl_etcd.kube import nodes
from kubectl_etcd.kubeadm import reset
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.steps import balancer, keep_settings, snapshot
from kubectl_etcd.operations.steps.membership import current_members
from kubectl_etcd.support.process import last_lines


def erase(run: Run, step: Step) -> None:
    swap = run.intent.swaps[step.swap]
    old = swap.old
    assert old is not None
    facts = run.survey.departing_host(old)
    if not facts:
        confirm_no_member_at(run, (old.address,))
        run.reporter.instruct(
            f"On {old.name}, as root:", reset.by_hand(run.config.pki_dir, old.data_dir)
        )
        _wait_unconnected(run, old)
        return
    host = run.surveyor.host(old.address, facts)
    balancer.wait_until_it_lets_go(run, old)
    keep_settings.keep(run, host, facts, old.name, run.cluster.node(old.node_uid))
    snapshot.pass_on(run, host, old.address, facts)
    if not host.is_through_pod:
        wipe(run, host, facts, old.data_dir, keep_addons=swap.in_place)
        return
    server = next((s.node.api_url for s in run.cluster.seats if s.node and s.serves_api), "")
    _start(run, host, facts, old.data_dir, keep_addons=False, report_to=(old.name, server))
    _wait_unconnected(run, old)
    blank = replace(facts, leftovers=(), runs_job=False, snapshots=(), kept_settings=())
    run.surveyor.write_off(old.address, blank)


def _wait_unconnected(run: Run, old: Departure) -> None:
    def outcome() -> str | None:
        found = nodes.named(run.session.api, [old.name])
        if found and found[0].reset_code is not None:
            return found[0].reset_code
        return None if any(node.ready for node in found) else "unknown"

    code = run.wait(f"the reset of {old.name}", outcome, pause=1)
    if code == "unknown":
        run.reporter.warn(f"{old.name}'s kubelet is silent; whether it is erased is not known.")
    elif code != "0":
        raise Failure(f"The reset of {old.name} failed. Its output is in {JOB_DIR}/job.log there.")


def wipe(run: Run, host: Host, facts: HostFacts, data_dir: str, *, keep_addons: bool) -> None:
    _start(run, host, facts, data_dir, keep_addons=keep_addons)
    state = run.follow(host, "the reset")
    if state.code != 0:
        raise Failure(f"The reset of {facts.hostname} failed:\n{last_lines(state.log, 3)}")


def _start(
    run: Run,
    host: Host,
    facts: HostFacts,
    data_dir: str,
    *,
    keep_addons: bool,
    report_to: tuple[str, str] | None = None,
) -> None:
    """The only place where a node is reset. With no `data_dir`, its member is left alone."""
    if facts.runs_job:
        run.reporter.note(f"waiting for an earlier join or reset on {facts.hostname}")
        run.follow(host, "an earlier join or reset")
    if data_dir:
        confirm_no_member_at(run, facts.addresses)
    rivals = {old.address for old in run.intent.departures if old.was_rival}
    is_rival = any(at in rivals or run.cluster.etcd.has_rival_at(at) for at in facts.addresses)
    aside = f"etcd-{run.cluster.now:%Y%m%dT%H%M%SZ}" if is_rival and data_dir else ""
    if aside:
        run.reporter.note(f"any etcd data that it has is kept in {STATE_DIR}/{aside}")
    run.check_lock()
    reset.start(
        host,
        run.config.pki_dir,
        data_dir,
        facts.cri_socket,
        keep_addons=keep_addons,
        aside=aside,
        report_to=report_to,
    )


def confirm_no_member_at(run: Run, addresses: tuple[str, ...]) -> None:
    for member in current_members(run):
        # A learner that never started has no data there.
        if set(member.all_addresses) & set(addresses) and (member.name or not member.is_learner):
            raise Failure(
                f"Member {member.hex_id} is at {member.all_addresses[0]}, so nothing is erased."
            )
