"""Commands on hosts. A node's settings, and a host's fitness to join, are not simulated."""

import contextlib
import functools
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

from kubectl_etcd.commands.membership import settings as inheriting
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.inheritance import ADMIN_CONF, shared_pki
from kubectl_etcd.core.model.hosts import HostFacts, Obstacle
from kubectl_etcd.core.model.installation import from_environment
from kubectl_etcd.core.model.members import API_CERTIFICATE, Certificate
from kubectl_etcd.core.model.nodes import KUBELET_CONF
from kubectl_etcd.core.settings.model import NodeSettings
from kubectl_etcd.hosts import jobs, lock, ports, safety_net
from kubectl_etcd.hosts.host import Host, ProvenHost, Unreachable
from kubectl_etcd.node import (
    api_server,
    belongings,
    certificates,
    dry_run,
    examine,
    installations,
    join,
    kept_settings,
    kubeconfigs,
    kubectl,
    page_cache,
    pause,
    provisioning,
    reset,
    settings,
    snapshots,
    static_pods,
    trial,
)
from tests.simulation import kubernetes
from tests.simulation.cluster import EVENTS, MAIN
from tests.simulation.stand_ins import START, gives, now, stands_in_for

ETCD_PINS = frozenset({"sha256:etcd"})
PLENTY = 10**11


class SimulatedHost(Host):
    def __init__(self, name):
        self.name = name

    def argv(self, script):
        return ["a script on", self.name]

    def run(self, script, *_, **__):
        return {"pki/read-ca": b"ca"}[script.name]


class Ssh:
    def named(self, destination):
        cluster = now.cluster
        machine = cluster.machines.get(destination) or cluster.by_address[destination]
        if not machine.is_on:
            raise _silence(machine)
        return SimulatedHost(machine.name)

    def of_node(self, name, address):
        return self.named(address)

    def aliases(self):
        return list(now.cluster.machines)

    def remember(self, *_):
        pass

    hang_up = close = remember


stands_in_for(ProvenHost)(lambda host, machine_id, address: host)


def _silence(machine):
    return Unreachable(Obstacle.SILENT, f"{machine.name} does not answer.")


def command(*originals, changes=True, spares=True, may_be_stale=False):
    """The function gets the cluster, and a machine in the place of each host."""

    def register(work):
        @stands_in_for(*originals)
        @functools.wraps(work)
        def call(*given, **named):
            cluster, hosts = now.cluster, [one for one in given if isinstance(one, Host)]
            machines = [cluster.machines[host.name] for host in hosts]

            def effect():
                for host, machine in zip(hosts, machines, strict=True):
                    if not machine.is_on:
                        raise _silence(machine)
                    if isinstance(host, LockedHost) and not host.is_held:
                        raise Failure(f"on {host.name}: the lock has ended")
                own = (cluster.machines[one.name] if one in hosts else one for one in given)
                return work(cluster, *own, **named)

            name = f"{machines[0].name}.{work.__name__}"
            return now.outside.call(
                *(name, effect, lambda: _silence(machines[0])),
                changes=changes,
                spares=spares,
                may_be_stale=name if may_be_stale else None,
            )

        return call

    return register


@stands_in_for(lock.LockedHost)
class LockedHost(SimulatedHost):
    def __init__(self, host, claim):
        self.name, self.claim, self.process = host.name, claim, now.outside.process

    def acquire(self):
        try:
            return take_lock(SimulatedHost(self.name), [self])
        except Unreachable:
            self._end()  # with its connection
            raise

    @property
    def is_held(self):
        return now.cluster.machines[self.name].lock is self

    def _end(self):
        if self.is_held:
            now.cluster.unlock(now.cluster.machines[self.name])

    def release(self):
        if self.process.is_alive:
            self._end()


@command(changes=False)
def take_lock(cluster, machine, claimant):
    if machine.lock:
        return False
    (machine.lock,) = (holder,) = claimant
    holder.process.has_had_a_lock = True

    def watch():
        if holder.is_held and not holder.process.is_alive:
            cluster.clock.after(lock.SILENCE_SECONDS - 5, holder._end)
        return holder.is_held and holder.process.is_alive

    cluster.clock.every(lock.PULSE_SECONDS, watch)
    return True


@command(lock.holder, changes=False)
def lock_holder(cluster, machine):
    return machine.lock.claim.encode() if machine.lock else b""


@functools.cache
def installation(name, address, client_url, peer_url, side):
    unit = "etcd-events" if side else "etcd"
    values = {"NAME": name + "-events" * side, "TRUSTED_CA_FILE": "/etc/ssl/etcd/ca.pem"}
    values |= {"ADVERTISE_CLIENT_URLS": client_url, "INITIAL_ADVERTISE_PEER_URLS": peer_url}
    values |= {"DATA_DIR": f"/var/lib/{unit}"}
    text = "".join(f"ETCD_{variable}={value}\n" for variable, value in values.items())
    return from_environment(f"/etc/{unit}.env", text, unit, "/usr/local/bin/etcd", "etcd")


def installation_on(machine, side):
    urls = machine.url(side), machine.url(side, peer=True)
    return installation(machine.name, machine.address, *urls, side)


def runs_etcd(machine, side=MAIN):
    raft, member_id = machine.data.get(side, (None, 0))
    return bool(raft) and member_id in raft.running


@command(examine.examine, changes=False, may_be_stale=True)
def examine_host(cluster, machine, config, paths, peer, **_):
    is_apart, job = cluster.is_external, machine.job
    data = [f"{installation_on(machine, side).data_dir}/member" for side in machine.data]
    own = tuple(installation_on(machine, side) for side in sorted(machine.has_etcd) if is_apart)
    pins = kubernetes.PINS if machine.has_keys else frozenset()
    confs = (KUBELET_CONF, ADMIN_CONF) if machine.is_node else ()
    return HostFacts(
        *(f"machine-{machine.name}", machine.name, (machine.address,)),
        peer_facing_address=machine.address,
        default_address=machine.address,
        kubeadm_version="v1.34.3",
        ca_pins=pins | ETCD_PINS if own else pins,
        leftovers=(*confs, *data[:1]),
        runs_etcd=runs_etcd(machine),
        runs_job=bool(job and job.is_running),
        has_safety_net=bool(machine.safety_net),
        files=dict.fromkeys(shared_pki(config) if machine.has_keys else (), "same"),
        kubeconfigs=dict.fromkeys(confs, machine.server),
        free_bytes=PLENTY,
        data_free_bytes=PLENTY,
        snapshots=tuple(machine.snapshots),
        kept_settings=tuple(machine.kept_settings),
        installations=own,
        member_data=tuple(data) if is_apart else (),
        etcd_ca_pins=ETCD_PINS if own else frozenset(),
        has_etcd_ca_key=bool(own),
    )


stands_in_for(installations.added_to, inheriting.with_settings)(lambda first, *_: first)
stands_in_for(ports.listening)(lambda *_: contextlib.nullcontext(True))
stands_in_for(pause.paused)(lambda hosts: contextlib.nullcontext(len(hosts)))
stands_in_for(join.configuration)(lambda *_, token, **__: token)
gives({}, ports.failures, dry_run.manifests)
gives(None, inheriting.kubelet_config, page_cache.preload, belongings.make_folders)
gives(None, belongings.install_addons, kubectl.kubeconfig, kept_settings.archive)
gives("", join.shared_socket, join.etcd_complaint, provisioning.complaint)
gives(0, join.data_size)
gives(SimpleNamespace(errors={}, own_ports=()), dry_run.checks)
gives(SimpleNamespace(findings=list), trial.Trial)
gives(SimpleNamespace(node=NodeSettings(), files={}), settings.read)


@command(jobs.poll, changes=False)
def poll_job(cluster, machine):
    for _ in range(4):
        if machine.job and machine.job.is_running:
            cluster.clock.sleep(0.5)
    job = machine.job
    return (
        jobs.JobState(job.is_running, job.code, job.log) if job else jobs.JobState(False, None, "")
    )


@command(jobs.stop)
def stop_job(cluster, machine):
    machine.job = None


def _start_job(cluster, machine, phases):
    if machine.job and machine.job.is_running:
        raise Failure(f"on {machine.name}: a job is running")
    cluster.start_job(machine, phases)


@command(join.start_preflight)
def start_preflight(cluster, machine, inputs):
    def phases():
        yield 0
        return None if machine.is_fit_to_join else "[ERROR Swap]: swap is on"

    _start_job(cluster, machine, phases())


@command(join.start)
def start_join(cluster, machine, inputs, patches, data_dir):
    _start_job(cluster, machine, cluster.kubeadm_join(machine, inputs.configuration))


@command(reset.start)
def start_reset(cluster, machine, pki_dir, data_dir, cri_socket, **_):
    _start_job(cluster, machine, cluster.kubeadm_reset(machine, with_data=bool(data_dir)))


@command(belongings.carry)
def copy_keys(cluster, donor, machine, digests, seconds):
    machine.has_keys |= donor.has_keys


@command(reset.take_back_files)
def take_back_keys(cluster, machine):
    machine.has_keys = machine.is_node


@command(snapshots.save)
def save_snapshot(cluster, machine, own, url, time, seconds):
    machine.snapshots.append(name := f"{time:%Y%m%dT%H%M%SZ}.db")
    return name


@command(snapshots.pass_on)
def copy_snapshot(cluster, source, machine, name, seconds):
    machine.snapshots.append(name)


@command(snapshots.discard)
def discard_snapshots(cluster, machine):
    machine.snapshots.clear()


@command(kept_settings.keep)
def keep_settings(cluster, machine, file, data):
    machine.kept_settings.append(file)


@command(kept_settings.pass_on)
def move_settings(cluster, source, machine, names):
    machine.kept_settings += names
    source.kept_settings.clear()


@command(static_pods.arm_restart)
def arm_restart(cluster, machine, seconds):
    cluster.arm(machine, seconds, lambda: setattr(machine, "api_is_parked", False))


@command(static_pods.stop_controllers)
def stop_controllers(cluster, machine, facts):
    cluster.clock.sleep(machine.stop_seconds)


@command(static_pods.stop_api_server)
def stop_api_server(cluster, machine, facts, port):
    machine.api_is_parked = True


@command(static_pods.restart)
def restart_pods(cluster, machine):
    machine.api_is_parked, machine.safety_net = False, None


@command(safety_net.disarm)
def disarm(cluster, machine):
    net, machine.safety_net = machine.safety_net, None
    return bool(net)


@stands_in_for(safety_net.held_off)
@contextlib.contextmanager
def _held_off(host):
    cluster, is_over = now.cluster, []

    def renew():
        if not is_over and (net := cluster.machines[host.name].safety_net):
            net[0] = cluster.clock.now + net[1]
        return not is_over

    now.outside.in_background(safety_net.RENEW_SECONDS, renew)
    try:
        yield
    finally:
        is_over.append(True)


@command(provisioning.prepare, provisioning.certify)
def copy_set_up(cluster, donor, pattern, machine, *_):
    pass


@command(provisioning.start)
def start_member(cluster, machine, pattern, settings):
    side = EVENTS if pattern.is_events else MAIN
    if member := cluster.member_at(machine, side):
        cluster.start_etcd(machine, side, member.id)


@command(provisioning.uninstall)
def uninstall_member(cluster, machine, own, **_):
    cluster.delete_data(machine, EVENTS if own.is_events else MAIN)


@command(api_server.manifest_of, changes=False)
def read_manifest(cluster, machine):
    return kubernetes.as_flags(machine.lists)


stands_in_for(api_server.with_flags)(
    lambda flags, values: flags | {flag: (value,) for flag, value in values.items()}
)


@command(api_server.arm_return)
def arm_manifest(cluster, machine, manifest, changed, url, seconds):
    def go_back():
        if not cluster.serves(machine):
            machine.lists = kubernetes.as_lists(manifest)

    cluster.arm(machine, seconds, go_back)


@command(api_server.install)
def install_manifest(cluster, machine, manifest, port):
    machine.lists = kubernetes.as_lists(manifest)


@command(certificates.read, changes=False)
def read_certificates(cluster, machine, pki_dir):
    own = Certificate(machine.name, "", "", START, START + timedelta(365))
    return {API_CERTIFICATE: replace(own, names=machine.certificate_names)}


@command(certificates.reissue)
def reissue_certificate(cluster, machine, config, node, names, socket):
    machine.certificate_names = tuple(names)


@command(kubeconfigs.arm_return)
def arm_kubeconfig(cluster, machine, server, seconds):
    cluster.arm(machine, seconds, lambda: setattr(machine, "server", server))


@command(kubeconfigs.start_repointing)
def start_repointing(cluster, machine, files, server):
    def phases():
        machine.server = server
        yield 1

    _start_job(cluster, machine, phases())


@command(kubeconfigs.keep)
def keep_kubeconfig(cluster, machine, server):
    machine.server, machine.safety_net = server, None
