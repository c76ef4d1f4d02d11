"""Connections, and calls to etcd."""

from types import SimpleNamespace

from kubectl_etcd.connect import connections
from kubectl_etcd.connect.etcd import EtcdConnection, Reply
from kubectl_etcd.connect.routes import SshRoute
from kubectl_etcd.core.model.addresses import client_url
from kubectl_etcd.core.model.inventory import Inventory
from kubectl_etcd.core.safety.health import Listing, Probe
from kubectl_etcd.etcd.client import EtcdError, NoAnswer
from kubectl_etcd.observe import probing, store, strays
from kubectl_etcd.support import certificates
from tests.simulation import hosts, kubernetes
from tests.simulation.cluster import MAIN
from tests.simulation.stand_ins import gives, now, stands_in_for

_CHANGES = {"add_learner", "promote", "remove_member", "move_leader", "compact", "defragment"}
_CHANGES |= {"disarm", "put", "delete"}


class _Client:
    def __init__(self, url):
        self._url = url

    def close(self):
        pass

    def __getattr__(self, method):
        def call(*given, **named):
            outside = now.outside
            is_claim = method == "put" and given[0].startswith(store.LOCKS)

            def effect():
                client = now.cluster.client(self._url)
                if method == "defragment":
                    _check_the_stall(client)
                answer = getattr(client, method)(*given, **named)
                if method == "grant":
                    outside.process.leases.add(answer)
                outside.process.has_had_a_lock |= is_claim
                return answer

            changes = method in _CHANGES and not is_claim
            return outside.call(
                f"etcd.{method}", effect, lambda: NoAnswer("silent"), changes=changes
            )

        return call


def _check_the_stall(client):
    raft = client.raft
    is_avoidable = raft and not raft.running.issuperset(raft.voters) and not raft.alarms
    if is_avoidable and raft.has_quorum() and not raft.has_quorum(without=client.id):
        now.outside.violation("defragmenting a member stalled the cluster")


class _Route:
    way, vantage = "ssh", ""

    def client(self, url, seconds):
        return _Client(url)


ROUTE = _Route()
gives(ROUTE, SshRoute)
gives((), strays.find_strays)
gives(hosts.ETCD_PINS, certificates.pins)


@stands_in_for(probing.Round)
class _Round:
    def __init__(self, routes, patience):
        pass

    def run(self, seeds):
        seeds = tuple(seeds)
        try:
            return now.outside.call(
                "etcd.probe", lambda: _probe(seeds), TimeoutError, may_be_stale=("probe", seeds)
            )
        except TimeoutError:
            return [Reply(Probe(seed, obstacle="the tunnel is silent"), None) for seed in seeds]


def _probe(seeds):
    """The seeds, and every member that one of them lists."""
    cluster, urls, answers = now.cluster, list(seeds), {}
    for at in urls:
        client = cluster.client(at)
        try:
            status = client.status()
        except EtcdError:
            continue
        members = tuple(client.raft.members.values())
        listing = Listing(client.raft.id, members, bool(status.leader))
        answers[at] = Probe(at, status, None if status.is_learner else listing)
        listed = (client_url(own) for member in members for own in member.client_urls)
        urls += [own for own in listed if own not in urls]
    vantages = ("", *(m.address for m in cluster.machines.values() if m.is_on and m.data))
    return [
        Reply(answers[at], ROUTE) if at in answers else Reply(Probe(at, silent_from=vantages), None)
        for at in urls
    ]


def _find(config, nodes, ca_pins, known=()):
    """With no API, as with --endpoints."""
    cluster = now.cluster
    if config and config.external:
        return [ROUTE], list(config.external.endpoints)
    named = [cluster.machines[node.name] for node in nodes if node.pods]
    holders = [machine for machine in cluster.machines.values() if MAIN in machine.data]
    return [ROUTE], [machine.url(MAIN) for machine in named or holders]


@stands_in_for(connections.Connections)
class _Connections(connections.Connections):
    def __init__(self, access, *, for_change):
        self.access, self.inventory = access, Inventory()
        self.maybe_api, self.no_api, self.host_pods = kubernetes.Api(), None, None
        self.ssh = hosts.Ssh()
        self.etcd_routes = SimpleNamespace(find=_find, needs_no_api=True, obstacles=[])
        self.etcd, self.events = EtcdConnection(None), EtcdConnection(None)
