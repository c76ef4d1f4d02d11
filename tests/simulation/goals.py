"""What must be true when a command has said that it is done."""

from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.observe import store
from tests.simulation.cluster import MAIN
from tests.simulation.scenarios import LARGE, LATE_KEY


def shortfalls(line, cluster, before, struck):
    """`before` has the members' IDs at the start, and `struck` the machines that lost power."""
    verb, *rest = line.split()
    named = [cluster.machines.get(word) or cluster.by_address.get(word) for word in rest]
    old = named[0] if verb in ("remove", "replace") else None
    new = {"add": named[:1], "replace": named[2:] or [old]}.get(verb, [None])[0]
    yield from _of_members(cluster, old, new, before)
    yield from _of_data(verb, cluster)
    if old and new is not old:
        if old.name in cluster.nodes:
            yield f"{old.name} still has a Node"
        if old.is_on and old not in struck and (old.data or old.has_keys):
            yield f"{old.name} is not erased"
    if verb == "set-endpoint":
        servers = [cluster.machines[name].server for name in cluster.nodes]
        if set(map(host_of, (*servers, *cluster.references.values()))) != {host_of(rest[0])}:
            yield "the old endpoint is still named"
    if not struck:
        yield from _of_a_cluster_that_lost_no_host(verb, cluster, named)


def _of_members(cluster, old, new, before):
    def runs_etcd(machine):
        return machine and machine.name.startswith("e") == cluster.is_external

    for side, raft in cluster.rafts.items():
        if len(raft.voters) < len(raft.members):
            yield "a learner is left"
        left = runs_etcd(old) and cluster.member_at(old, side)
        if left and (new is not old or left.id in before[side]):
            yield f"{old.name} is still a member"
        if runs_etcd(new) and not cluster.member_at(new, side):
            yield f"{new.name} is no member"


def _of_data(verb, cluster):
    raft = cluster.rafts[MAIN]
    if raft.alarms:
        yield "an alarm is left"
    if any(not intent.finished_at for intent in _operations(cluster)):
        yield "an operation is left unfinished"
    if (LATE_KEY in raft.keys) == (verb == "snapshot"):
        yield "the data is not the snapshot's" if verb == "snapshot" else "a write is lost"
    if verb == "recover" and len(raft.members) > 1:
        yield "old members are left"


def _operations(cluster):
    return store.parse(list(cluster.rafts[MAIN].keys.values())).operations


def _of_a_cluster_that_lost_no_host(verb, cluster, named):
    raft = cluster.rafts[MAIN]
    # That of a trial join has no record, and expires.
    if any(intent.id in cluster.tokens for intent in _operations(cluster)):
        yield "a token is left"
    if verb == "move-leader" and raft.leader != cluster.member_at(named[0]).id:
        yield "another member leads"
    if verb == "defrag" and max(raft.sizes.values()) >= LARGE:
        yield "a member is not defragmented"
    for name, node in cluster.nodes.items():
        machine = cluster.machines[name]
        if machine.is_on and (not cluster.serves(machine) or node.cordoned or not node.is_labelled):
            yield f"{name} is out of service"
    for side, own in cluster.rafts.items() if verb in ("add", "remove", "replace") else ():
        voters = {member.addresses[0] for member in own.members.values()}
        for lists in filter(None, (cluster.lists, *(machine.lists for machine in cluster.serving))):
            if set(map(host_of, lists[side])) != voters:
                yield f"{lists[side]} are not the voters"
