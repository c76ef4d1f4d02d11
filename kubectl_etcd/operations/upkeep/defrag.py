"""defrag: one member at a time, with a new look and new verdicts before each."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_etcd.core import advice
from kubectl_etcd.core.addresses import split
from kubectl_etcd.core.defrag import Defrag, cautions_about, plan_defrag
from kubectl_etcd.core.errors import Failure, Interrupted
from kubectl_etcd.core.guards import judge_by
from kubectl_etcd.core.guards.upkeep import DEFRAG_GUARDS, DefragCase, silent_members
from kubectl_etcd.core.members import NOSPACE, Member
from kubectl_etcd.core.plan import Action, Step
from kubectl_etcd.core.verdicts import refusals
from kubectl_etcd.core.words import command, counted, size
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.kube import leases, nodes, permissions
from kubectl_etcd.kubeadm import page_cache, static_pods
from kubectl_etcd.operations import host_locks
from kubectl_etcd.operations.consent import DRY_RUN, first_look, seek_consent
from kubectl_etcd.operations.options import Access, Conduct
from kubectl_etcd.operations.reporter import Proposal, Reporter
from kubectl_etcd.operations.run import Run
from kubectl_etcd.operations.sequence import stopped
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.steps import leadership
from kubectl_etcd.operations.steps.leave import SAFETY_NET_SECONDS
from kubectl_etcd.operations.steps.membership import TryAgain, confirm_as_judged
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.operations.upkeep.alarms import disarm_and_see
from kubectl_etcd.support.threads import each

MOST_HANDOVERS = 6
RESTART_SECONDS = 180
# A way in through pods may falter while an API server stops.
CONFIRM_SECONDS = 10
# Pages that a compaction frees count as free only some commits later, and each call makes one.
COMPACT_CALLS = 3


@dataclass
class _DefragRun(Run):
    compact: bool = False
    silent: frozenset[int] = frozenset()
    behind_endpoint: frozenset[str] = frozenset()

    @property
    def defrag(self) -> Defrag:
        return Defrag(self.survey, self.compact, self.done, self.behind_endpoint)

    def proposal(self) -> Proposal:
        is_wanted = any(map(self.defrag.stalls_an_api_server, self.defrag.members))
        if is_wanted and self.config.endpoint and not self.cluster.etcd.alarms:
            self.behind_endpoint = self.answerers(times=4 * len(self.cluster.seats))
        plan = plan_defrag(self.defrag)
        verdicts = judge_by(
            DEFRAG_GUARDS, DefragCase(self.survey, self.intent, plan, self.silent), ()
        )
        return Proposal(plan, verdicts, tuple(cautions_about(self.defrag)))


def defrag(access: Access, conduct: Conduct, reporter: Reporter, *, compact: bool) -> str:
    words = ("defrag", *["--compact"] * compact)
    with Session(access, for_change=True) as session:
        cluster = first_look(session, reporter)
        run = _DefragRun.unrecorded(session, Surveyor(session), reporter, conduct, cluster, *words)
        run.compact, run.silent = compact, silent_members(cluster)
        run.look(cluster)
        proposal = run.proposal()
        if not proposal.plan.steps and not refusals(proposal.verdicts):
            more = f"`{advice.SHRINK}` first drops past revisions, which may free more."
            return f"Nothing to do: there is little to gain on any member. {more}"
        if any(map(run.defrag.stops_api_server, run.defrag.members)):
            permissions.require(session.api, [Action.STOP])
        question = "Compact and defragment" if compact else "Defragment"
        if not seek_consent(session, reporter, conduct, proposal, question):
            return DRY_RUN
        with host_locks.wherever_possible(session, cluster, words, reporter) as run.lock:
            before = {member.id: member.db_size or 0 for member in cluster.etcd.members}
            return _conclusion(run, before, _execute(run, command(*words, *conduct.flags)))


def _execute(run: _DefragRun, again: str) -> list[Step]:
    finished, handovers = list[Step](), 0
    ahead = run.approved(settle=3).plan.steps
    try:
        while ahead:
            step = ahead[0]
            run.begin(step, len(finished) + 1, len(finished) + len(ahead))
            handovers += step.action is Action.MOVE_LEADER
            if handovers > MOST_HANDOVERS:
                raise Failure("The leadership does not stay where it is moved.")
            with contextlib.suppress(TryAgain):
                _perform(run, step)
                run.done.add(step.key)
                run.reporter.end(step)
                finished, ahead = [*finished, step], ahead[1:]
            ahead = run.approved().plan.steps
    except (Exception, Interrupted) as error:
        raise stopped(error, tuple(finished), ahead, f"To continue:\n  {again}") from error
    return finished


def _perform(run: _DefragRun, step: Step) -> None:
    if step.action is Action.DEFRAGMENT:
        assert step.member is not None
        _preload(run.on_etcd_of(step), step.member)
        if [first.key for first in run.approved().plan.steps[:1]] != [step.key]:
            raise TryAgain("something else has to come first now.")
    own = run.on_etcd_of(step)
    if step.action is Action.COMPACT:
        _compact(own)
    elif step.action is Action.MOVE_LEADER:
        leadership.move_leader(run, step)
    elif step.action is Action.DISARM:
        disarm_and_see(own, own.cluster.etcd.raised(NOSPACE))
    else:
        assert step.member is not None
        is_spared = not step.is_events and run.defrag.stops_api_server(step.member)
        with _without_api_server(run, step.member) if is_spared else contextlib.nullcontext():
            _confirm_the_others(own, step.member)
            _defragment(own, step.member)


def _preload(run: Run, member: Member) -> None:
    seat = run.cluster.seat_of(member)
    own = run.survey.seat_installation(seat, is_events=run.is_events) or seat.node
    if (facts := run.survey.seat_host(seat)) and own and own.data_dir:
        with contextlib.suppress(Failure):  # it only shortens the stall
            page_cache.preload(run.surveyor.host(seat.address, facts), own.data_dir)


def _compact(run: Run) -> None:
    survivors, members = run.survivors, [m for m in run.cluster.etcd.voters if m.is_healthy_voter]
    each(lambda member: _preload(run, member), members)
    revision = survivors.any(lambda client: client.status()).revision
    for member in members:
        for _ in range(COMPACT_CALLS):
            run.check_lock()
            survivors.through(member.id, lambda c: c.compact(revision), run.conduct.timeout)
    run.reporter.note(f"compacted at revision {revision}")


def _confirm_the_others(run: Run, member: Member) -> None:
    """Stopping the API server may have taken minutes."""
    deadline = time.monotonic() + CONFIRM_SECONDS
    while True:
        try:
            confirm_as_judged(run, but=member)
        except TryAgain as cause:
            if time.monotonic() > deadline:
                name = run.cluster.name_of(member)
                raise Failure(f"{cause} So {name} was not defragmented.") from None
            time.sleep(0.5)
        else:
            return


def _defragment(run: Run, member: Member) -> None:
    survivors, name = run.survivors, run.cluster.name_of(member)
    # A kubelet whose own API server has stopped may allow no exec.
    client = leadership.client_without_api(run, member.id, run.conduct.timeout)
    route, url = survivors.routes[member.id]
    run.check_lock()
    began = time.monotonic()
    try:
        with contextlib.closing(client or route.client(url, run.conduct.timeout)) as connected:
            connected.defragment()
            seconds, after = time.monotonic() - began, connected.status().db_size
            connected.members()  # returns when it has caught up
    except EtcdError as error:
        raise Failure(
            f"Defragmenting {name} failed: {error}. If it timed out, {name} goes on with it, and "
            "answers again when it is done."
        ) from None
    run.reporter.note(f"{size(member.db_size or 0)} to {size(after)}, in {seconds:.1f} s")


@contextlib.contextmanager
def _without_api_server(run: Run, member: Member) -> Iterator[None]:
    seat, api = run.cluster.seat_of(member), run.session.api
    facts, node = run.survey.seat_host(seat), seat.node
    if not facts or not node:
        raise TryAgain(f"{seat.name}'s host cannot be reached.")
    host = run.surveyor.host(seat.address, facts)
    static_pods.arm_restart(host, SAFETY_NET_SECONDS)
    try:
        with safety_net.held_off(host):
            static_pods.stop_controllers(host, facts)
            leases.release(api, facts.hostname)
            static_pods.stop_api_server(host, facts, split(node.api_url)[1])
            yield
    finally:
        run.persist(lambda: static_pods.restart(host))
    run.reporter.note(f"starting {seat.name}'s API server again")
    what = f"{seat.name}'s API server"
    run.wait(what, lambda: nodes.probed(api, node, 2).api_is_ready is not False, 1, RESTART_SECONDS)


def _conclusion(run: Run, before: dict[int, int], finished: list[Step]) -> str:
    etcd = run.cluster.etcd
    done = [step.member.id for step in finished if step.member and step.action is Action.DEFRAGMENT]
    now = {member.id: member.db_size or 0 for member in etcd.members}
    text = "No member has enough to gain from being defragmented."
    if done:
        text = f"Defragmented {counted(len(done), 'member')}."
        was, has = (size(max(sizes.get(member, 0) for member in done)) for sizes in (before, now))
        text += f" The largest database went from {was} to {has}."
    if etcd.raised(NOSPACE):
        return f"{text} NOSPACE is still raised:\n  {advice.DISARM}"
    is_cured = any(step.action is Action.DISARM for step in finished)
    return text + " etcd takes writes again." * is_cured
