"""Machines, and what kubeadm, the kubelet and systemd do on them."""

from dataclasses import dataclass, field
from itertools import count

from kubectl_etcd.core.model.addresses import host_of, split, url
from kubectl_etcd.core.model.nodes import CLUSTER_INFO, ENDPOINT, KUBE_PROXY
from kubectl_etcd.etcd.client import Entry, EtcdError
from tests.simulation.clock import Clock
from tests.simulation.etcd import Client, Raft

MAIN, EVENTS = False, True
# The client port and the peer port.
PORTS = {MAIN: (2379, 2380), EVENTS: (2383, 2382)}
BALANCER = "10.0.0.100:6443"
CONFIG_KEY, CONFIG_UID = "/registry/configmaps/kube-system/kubeadm-config", "config-uid"
# Until a silent kubelet's Node is no longer Ready.
NODE_GRACE_SECONDS = 40


@dataclass
class Job:
    code: int | None = None
    is_running: bool = True
    log: str = ""


@dataclass
class Machine:
    name: str
    address: str
    off_since: float | None = None
    has_keys: bool = False
    is_fit_to_join: bool = True
    stop_seconds: float = 0
    # kubeadm has joined it.
    is_node: bool = False
    api_is_parked: bool = False
    # A Raft and a member's ID, for MAIN and EVENTS. Its etcd runs if its settings are in place too.
    data: dict = field(default_factory=dict)
    has_etcd: set = field(default_factory=set)
    # The kubelet or the unit is stopped; and a member's settings are out of the way.
    is_halted: bool = False
    parked: set = field(default_factory=set)
    # What its API server's manifest lists, where etcd is external.
    lists: dict = field(default_factory=dict)
    server: str = BALANCER
    certificate_names: tuple = ("kubernetes", host_of(BALANCER))
    job: Job | None = None
    # When it fires, and what it does.
    safety_net: list | None = None
    snapshots: list = field(default_factory=list)
    kept_settings: list = field(default_factory=list)
    # The holder of the host's lock, and what the host does as that ends.
    lock: object = None
    undoing: object = None
    received: dict = field(default_factory=dict)
    staged: dict = field(default_factory=dict)
    marker: object = None

    @property
    def is_on(self):
        return self.off_since is None

    def url(self, side, *, peer=False):
        return url(self.address, PORTS[side][peer])


@dataclass
class NodeObject:
    uid: str
    is_labelled: bool = True
    cordoned: bool = False
    # As its mirror pod last showed them.
    lists: dict = field(default_factory=dict)


class Cluster:
    """cpN is at 10.0.0.N and eN at 10.0.1.N. Numbers 8 and 9 are spare."""

    def __init__(self, members, *, external=False, events=False):
        self.clock, self.is_external = Clock(), external
        self.violations, self.tokens, self.nodes = [], set(), {}
        self.numbers = count(1)
        self.references = dict.fromkeys((ENDPOINT, CLUSTER_INFO, KUBE_PROXY), BALANCER)
        self.cert_sans, self.backup, self.restored = (), None, {}
        self.machines = {
            f"{kind}{number}": Machine(f"{kind}{number}", f"10.0.{subnet}.{number}")
            for kind, subnet, size in (("cp", 0, 2 if external else members), ("e", 1, members))
            if kind == "cp" or external
            for number in (*range(1, size + 1), 8, 9)
        }
        self.by_address = {machine.address: machine for machine in self.machines.values()}
        self.rafts, self.every_raft = {}, []
        built = [machine for machine in self.machines.values() if int(machine.name[-1]) < 8]
        holders = [machine for machine in built if machine.name.startswith("e") == external]
        for side in (MAIN, EVENTS)[: 1 + events]:
            raft = self.rafts[side] = self.new_raft()
            for machine in holders:
                self.start_etcd(
                    machine, side, raft.add(machine.url(side, peer=True), is_learner=False)
                )
        self.rafts[MAIN].write(CONFIG_KEY, Entry(CONFIG_KEY, CONFIG_UID.encode(), 1, 1))
        self.lists = {s: [m.url(s) for m in holders] for s in self.rafts} if external else {}
        for machine in (machine for machine in built if machine.name.startswith("cp")):
            self.register(machine).is_labelled = True
        self.refresh()

    def new_raft(self):
        # Without etcd's own check, only the plugin's guards protect the quorum.
        self.every_raft.append(Raft(next(self.numbers), self.clock, is_strict=False))
        return self.every_raft[-1]

    def start_etcd(self, machine, side, member_id, raft=None):
        raft = raft or self.rafts[side]
        raft.publish(member_id, machine.name + "-events" * side, machine.url(side))
        machine.data[side] = raft, member_id
        machine.has_etcd.add(side)

    def register(self, machine):
        machine.is_node = machine.has_keys = True
        machine.lists = dict(self.lists)
        node = NodeObject(f"uid-{next(self.numbers)}", is_labelled=False)
        return self.nodes.setdefault(machine.name, node)

    def refresh(self):
        """Processes follow their files."""
        for raft in self.every_raft:
            raft.running.clear()
        for machine in self.machines.values():
            if not machine.is_on:
                continue
            for side, (raft, member_id) in machine.data.items():
                is_stopped = (
                    machine.is_halted or side in machine.parked or side not in machine.has_etcd
                )
                if member_id in raft.members and not is_stopped:
                    raft.running.add(member_id)
            if machine.is_node and machine.name in self.nodes:
                self.nodes[machine.name].lists = machine.lists

    def client(self, at):
        host, port = split(at)
        machine, side = self.by_address.get(host), port in PORTS[EVENTS]
        return Client(*machine.data.get(side, (None, 0)) if machine else (None, 0))

    def votes(self, at):
        """Whether a voter with a quorum answers there."""
        client = self.client(at)
        raft = client.raft
        return bool(raft and client.id in raft.running and client.id in raft.voters and raft.leader)

    def serves(self, machine):
        if not machine.is_node or not machine.is_on or machine.api_is_parked or machine.is_halted:
            return False
        return any(map(self.votes, machine.lists.get(MAIN, [machine.url(MAIN)])))

    @property
    def serving(self):
        return [machine for machine in self.machines.values() if self.serves(machine)]

    def is_ready(self, machine):
        since = machine.off_since
        return machine.is_node and (since is None or self.clock.now < since + NODE_GRACE_SECONDS)

    def power_off(self, machine):
        machine.off_since = self.clock.now
        machine.job = machine.safety_net = machine.lock = machine.undoing = None
        machine.is_halted = False
        self.refresh()

    def power_on(self, machine):
        machine.off_since = None
        self.refresh()

    def member_at(self, machine, side=MAIN):
        members = self.rafts[side].members.values()
        return next((member for member in members if machine.address in member.addresses), None)

    def delete_data(self, machine, side):
        raft, member_id = machine.data.pop(side, (None, 0))
        if raft is self.rafts.get(side) and member_id in raft.voters:
            self.violations.append(f"the data of the voter on {machine.name} was erased")
        machine.has_etcd.discard(side)

    def start_job(self, machine, phases):
        """`phases` yields a pause after each, and returns a complaint if it fails."""
        machine.job = job = Job()

        def go_on():
            if machine.job is not job or not job.is_running:
                return
            try:
                self.clock.after(next(phases), go_on)
            except StopIteration as end:
                job.is_running, job.code, job.log = False, int(bool(end.value)), end.value or ""
            self.refresh()

        self.clock.after(0.5, go_on)

    def kubeadm_join(self, machine, token):
        is_ready = machine.is_fit_to_join and machine.has_keys and not machine.is_node
        if token not in self.tokens or not is_ready or not self.serving:
            return "error execution phase preflight: the join cannot begin"
        machine.is_node, machine.api_is_parked = True, True
        machine.server = self.references[ENDPOINT]
        yield 1
        if not self.is_external and (complaint := (yield from self._join_etcd(machine))):
            return complaint
        node = self.register(machine)
        machine.api_is_parked = False
        yield 1
        node.is_labelled = True
        return None

    def _join_etcd(self, machine):
        raft = self.rafts[MAIN]
        try:
            if not self.member_at(machine):
                Client(raft, raft.leader).add_learner(machine.url(MAIN, peer=True))
            self.start_etcd(machine, MAIN, member_id := self.member_at(machine).id)
            yield 1
            Client(raft, raft.leader).promote(member_id)
        except EtcdError as error:
            return f"error execution phase etcd-join: {error}"
        return None

    def kubeadm_reset(self, machine, *, with_data):
        machine.is_node = machine.has_keys = machine.api_is_parked = False
        machine.safety_net = None
        if with_data:
            machine.has_etcd.discard(MAIN)
        yield 1
        if with_data:
            self.delete_data(machine, MAIN)

    def arm(self, machine, seconds, work):
        machine.safety_net = net = [self.clock.now + seconds, seconds]

        def fire():
            if machine.safety_net is not net:
                return
            if self.clock.now < net[0]:
                self.clock.after(net[0] - self.clock.now, fire)
                return
            machine.safety_net = None
            work()
            self.refresh()

        self.clock.after(seconds, fire)

    def unlock(self, machine):
        undoing, machine.lock, machine.undoing = machine.undoing, None, None
        if undoing:
            undoing()
            self.refresh()
