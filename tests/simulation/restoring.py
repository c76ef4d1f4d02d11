"""The commands on hosts that only a restore, a recovery and the way out of CORRUPT have."""

from dataclasses import replace

from kubectl_etcd.commands.restore import api_servers
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.backups import Contents, Summary
from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.core.model.nodes import API_SERVER, DEFAULT_PKI_DIR, StaticPod
from kubectl_etcd.core.model.restore_observation import MemberHost
from kubectl_etcd.etcd.client import Entry
from kubectl_etcd.node import api_server, member_host, snapshot_files, staging, switchover
from tests.simulation import kubernetes
from tests.simulation.cluster import EVENTS, MAIN
from tests.simulation.hosts import ETCD_PINS, PLENTY, command, installation_on, runs_etcd
from tests.simulation.stand_ins import gives, now, stands_in_for

SIZE = 5_000_000
_MIRROR_PODS = "/registry/pods/kube-system/kube-apiserver-"
gives({"/registry"}, member_host.key_prefixes)


def _side(text):
    return EVENTS if "etcd-events" in text else MAIN


def _contents(raft):
    return Contents(raft.revision, tuple(raft.members.values()), (), "3.6.0")


@command(member_host.examine, changes=False)
def examine_member(cluster, machine, *_):
    def as_member(side):
        own, has_data = installation_on(machine, side), side in machine.data
        data_dir = own.data_dir
        if not cluster.is_external:
            own = Installation("etcd.yaml", replace(own.pod, image="etcd:3.6.8-0"))
        flags = kubernetes.as_flags(machine.lists)
        is_dedicated = cluster.is_external and machine.name.startswith("e")
        pins = kubernetes.PINS if machine.has_keys else frozenset()
        return MemberHost(
            *(machine.name, machine.address, f"machine-{machine.name}", (machine.address,)),
            *(data_dir, DEFAULT_PKI_DIR, ETCD_PINS if is_dedicated else pins),
            ca=b"ca" if machine.has_keys else b"",
            own=own if side in machine.has_etcd else None,
            api_server=StaticPod(API_SERVER, flags) if machine.is_node else None,
            runs_etcd=runs_etcd(machine, side),
            data_bytes=SIZE * has_data,
            db_bytes=SIZE * has_data,
            free_bytes=PLENTY,
            state_free_bytes=PLENTY,
            marker=machine.marker if side is MAIN else None,
            is_dedicated=is_dedicated,
            boot_id="boot",
            servers=(host_of(machine.server),) * machine.is_node,
        )

    events = as_member(EVENTS) if EVENTS in machine.has_etcd else None
    return replace(as_member(MAIN), events=events)


@command(member_host.contents_of, changes=False)
def read_database(cluster, machine, folder):
    where = machine.staged if "staging" in folder else machine.data
    return _contents(where[_side(folder)][0]) if _side(folder) in where else None


@stands_in_for(snapshot_files.HostFile, snapshot_files.file_at)
class _File:
    """The operator's backup, or the copy of a member's data on its host."""

    def __init__(self, place, host):
        self._side = _side(place.path)
        machine = now.cluster.machines[host.name] if place.host else None
        self.source = machine.data[self._side][0] if machine else now.cluster.backup

    def summary(self):
        return Summary(**vars(_contents(self.source)), size=SIZE, sha256=f"{self.source.id:064x}")

    def names_any(self, authorities):
        return True

    def send(self, host, script, seconds, work):
        receive_snapshot(host, _side(work), self.source)


@command()
def receive_snapshot(cluster, machine, side, source):
    machine.received[side] = source


@command(staging.prepare)
def prepare_staging(cluster, machine, member):
    machine.staged.pop(_side(member.data_dir), None)


@command(staging.salvage)
def copy_data(cluster, machine, member, seconds):
    side = _side(member.data_dir)
    machine.received[side] = machine.data[side][0]


@command(staging.stage)
def stage(cluster, machine, name, members, marker, snapshot, seconds):
    side = _side(members[name].data_dir)
    # etcdutl gives the same IDs on each host, from the token and the peer URLs.
    token = side, marker.stamp, marker.revision
    if token not in cluster.restored:
        raft = cluster.restored[token] = cluster.new_raft()
        raft.keys, raft.revision = dict(machine.received[side].keys), marker.revision
        for node in cluster.nodes:
            flag = f'--advertise-address={cluster.machines[node].address}"'.encode()
            raft.keys[_MIRROR_PODS + node] = Entry(_MIRROR_PODS + node, flag, 1, 1)
        for member in members.values():
            raft.add(member.peer_urls[0], is_learner=False)
    raft = cluster.restored[token]
    own = next(member for member in raft.members.values() if machine.address in member.addresses)
    machine.staged[side] = raft, own.id, marker


@command(switchover.arrange_rollback)
def arrange_rollback(cluster, machine, member):
    def roll_back():
        machine.is_halted = False
        machine.staged.clear()

    machine.undoing = roll_back


@command(switchover.halt, spares=False)
def halt(cluster, machine, member):
    machine.is_halted = True


@command(switchover.swap_data, spares=False)
def swap_data(cluster, machine, member, marker):
    side = _side(member.data_dir)
    if side not in machine.staged:
        raise Failure(f"on {machine.name}: the staged data is gone")
    raft, member_id, marker = machine.staged.pop(side)
    cluster.start_etcd(machine, side, member_id, raft)
    machine.parked.add(side)
    cluster.rafts[side] = raft
    machine.marker = marker if side is MAIN else machine.marker


@command(switchover.fence, spares=False)
def fence(cluster, machine, member, marker):
    machine.data, machine.has_etcd, machine.marker = {}, set(), None
    machine.api_is_parked = True


@command(switchover.start, spares=False)
def start_again(cluster, machine, member):
    machine.is_halted = machine.api_is_parked = False
    machine.parked.clear()


@command(switchover.conclude)
def delete_marker(cluster, machine, member):
    machine.marker = None


@command(api_server.revive, spares=False)
def restart_api_server(cluster, machine, copies, change):
    flags = kubernetes.as_flags(machine.lists)
    machine.lists = kubernetes.as_lists(flags | {f: (v,) for f, v in change(flags).items()})


@stands_in_for(api_servers.is_ready)
def _is_ready(connector, member):
    return kubernetes.Api().is_ready(1, member.api_url)
