"""Each command on each size and kind of cluster."""

import copy
from dataclasses import dataclass, replace

from kubectl_etcd.commands.abort.command import abort
from kubectl_etcd.commands.alarm.command import alarm_disarm
from kubectl_etcd.commands.defrag.command import defrag
from kubectl_etcd.commands.membership.command import change
from kubectl_etcd.commands.move_leader.command import move_leader
from kubectl_etcd.commands.restore.command import recover, restore
from kubectl_etcd.commands.set_endpoint.command import set_endpoint
from kubectl_etcd.connect.access import Access, HostAccess
from kubectl_etcd.core.model.backups import Place
from kubectl_etcd.core.model.members import CORRUPT, NOSPACE, Alarm
from kubectl_etcd.engine.options import Options
from kubectl_etcd.etcd.client import Entry
from tests import world
from tests.simulation.cluster import MAIN, Cluster
from tests.simulation.stand_ins import now

ACCESS = Access(host_access=HostAccess.SSH)
ACCEPTED = frozenset({"no-fault-tolerance", "data-loss"})
NEW_ENDPOINT = "10.0.0.200:6443"
# Written after the snapshot.
LATE_KEY = "late"
LARGE = 600 * 1024**2
STACKED, EXTERNAL, WITH_EVENTS = "stacked", "external", "events"


def _with_endpoints():
    """A restore may have to go on with the API down."""
    holders = (machine.address for machine in now.cluster.machines.values() if machine.data)
    return replace(ACCESS, endpoints=tuple(holders), are_hosts_typed=True)


def carry_out(line, reporter):
    verb, *rest = line.split()
    # A restore that may leave a silent host out would do so after one call that timed out.
    accepted = ACCEPTED | {"unfenced"} if verb == "recover" else ACCEPTED
    options = Options(accepted=accepted, timeout=60)
    commands = {
        "move-leader": lambda: move_leader(ACCESS, options, rest[0], reporter),
        "abort": lambda: abort(ACCESS, options, reporter),
        "defrag": lambda: defrag(ACCESS, options, reporter, compact=True),
        "alarm": lambda: alarm_disarm(ACCESS, options, reporter),
        "set-endpoint": lambda: set_endpoint(ACCESS, options, rest[0], reporter),
        "snapshot": lambda: restore(_with_endpoints(), options, Place(rest[1]), reporter),
        "recover": lambda: recover(ACCESS, options, rest[1], reporter),
    }
    return commands.get(verb, lambda: change(ACCESS, options, world.request(line), reporter))()


@dataclass(frozen=True)
class Scenario:
    """In `words`, {first} is the leader's host, {last} the last member's, and {new} a spare."""

    layout: str
    size: int
    words: str
    state: str = ""
    # The guard that must refuse it.
    refusal: str = ""

    def __str__(self):
        return f"{self.layout} {self.size}: {self.line}" + f" ({self.state})" * bool(self.state)

    @property
    def names(self):
        kind = "cp" if self.layout == STACKED else "e"
        return {"first": f"{kind}1", "last": f"{kind}{self.size}", "new": f"{kind}9"}

    @property
    def line(self):
        """An external member has no Node by whose name it could be called."""
        is_apart = self.layout != STACKED
        olds = {"first": "10.0.1.1", "last": f"10.0.1.{self.size}"} if is_apart else {}
        return self.words.format(**self.names | olds, role=" --role etcd" * is_apart)

    def build(self):
        layout, states = self.layout, self.state.split(", ")
        cluster = Cluster(self.size, external=layout != STACKED, events=layout == WITH_EVENTS)
        raft = cluster.rafts[MAIN]
        holders = [machine for machine in cluster.machines.values() if MAIN in machine.data]
        first, last = holders[0], holders[-1]
        cluster.backup = copy.copy(raft)
        cluster.backup.keys, cluster.backup.members = dict(raft.keys), dict(raft.members)
        # A third is in use, which is enough for an API server to be stopped meanwhile.
        raft.other_bytes += (grown := LARGE * self.words.startswith("defrag")) // 3
        raft.write(LATE_KEY, Entry(LATE_KEY, b"", 2, 2), grown)
        off = {"dead": [last], "no quorum": holders[1:]}
        off["new host off"] = [cluster.machines[self.names["new"]]]
        for machine in (machine for state in states for machine in off.get(state, ())):
            cluster.power_off(machine)
            cluster.clock.sleep(60)
        alarms = {
            NOSPACE: (last, NOSPACE),
            CORRUPT: (last, CORRUPT),
            "first corrupt": (first, CORRUPT),
        }
        for machine, kind in filter(None, map(alarms.get, states)):
            raft.alarms.add(Alarm(own := cluster.member_at(machine).id, kind))
            raft.corrupt |= {own} if kind == CORRUPT and machine is last else set()
        last.is_fit_to_join = "unfit" not in states
        first.stop_seconds = 200 * ("slow to stop" in states)
        return cluster


# What is run, in what state, and on which sizes it can succeed.
_OF_ANY_LAYOUT = [
    ("add {new}{role}", "", range(1, 6)),
    ("remove {first}", "", range(2, 6)),
    ("remove {last}", "dead", range(3, 6)),
    ("replace {first} --with {new}", "", range(1, 6)),
    ("replace {last} --with {new}", "dead", range(3, 6)),
    ("replace {last} --in-place", "", range(2, 6)),
    ("move-leader {last}", "", range(2, 6)),
    ("abort", "joining", range(1, 6)),
    ("abort", "leaving", range(2, 6)),
    ("defrag --compact", "", range(1, 6)),
    ("defrag --compact", NOSPACE, range(1, 6)),
    ("alarm disarm", NOSPACE, range(1, 6)),
    ("replace {last} --in-place", CORRUPT, range(3, 6)),
    (f"set-endpoint {NEW_ENDPOINT}", "", range(1, 6)),
    ("snapshot restore backup.db", "", range(1, 6)),
    ("recover --from {first}", "no quorum", range(2, 6)),
]
# The operation that an abort finds, and the call after which it was killed.
INTERRUPTED = {
    "joining": ("add {new}{role}", "etcd.add_learner"),
    "leaving": ("remove {first}", "etcd.move_leader"),
}
SCENARIOS = [
    Scenario(layout, size, words, state)
    for layout in (STACKED, EXTERNAL, WITH_EVENTS)
    for words, state, sizes in _OF_ANY_LAYOUT
    for size in sizes
    if layout != WITH_EVENTS or size == 3
]
SCENARIOS += [
    Scenario(EXTERNAL, 3, "replace cp1 --with cp9"),
    Scenario(STACKED, 3, "remove {first}", "slow to stop"),
    Scenario(STACKED, 3, "replace {last} --in-place", "unfit", "host-unfit"),
]
SCENARIOS += [
    Scenario(layout, *rest)
    for layout in (STACKED, EXTERNAL)
    for rest in (
        (1, "remove {first}", "", "last-member"),
        (3, "remove {first}", "dead", "quorum"),
        (3, "add {new}{role}", "dead", "unhealthy-member"),
        (3, "defrag --compact", "dead", "quorum"),
        (3, "replace {last} --with {new}", f"{CORRUPT}, new host off", "host-access"),
        (5, "remove {last}", "dead, first corrupt", "alarm"),
        (3, "recover --from {first}", "", "has-quorum"),
    )
]
