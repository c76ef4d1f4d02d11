"""What `snapshot restore` and `recover` find, from the same descriptions as `world`.

A node may also have `revision`, `disk` (None for a blank one), `manifest` (None, or its flags),
`image`, `sees` (the names on its member list), and `ticket` (minutes since its data was swapped).
A `clone` has the data of the node that it names, and is a member only of what it `sees`. `named`
and `ready` are the nodes that the operator and the API name, and `server` is the kubeconfig's.
"""

from dataclasses import replace
from datetime import timedelta

from kubectl_etcd.commands.restore.plan import Backup, RestoreCase
from kubectl_etcd.core.model.addresses import url
from kubectl_etcd.core.model.backups import Contents, Place, Summary
from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.core.model.members import Alarm
from kubectl_etcd.core.model.nodes import MANIFESTS_DIR, StaticPod
from kubectl_etcd.core.model.restore_marker import RECOVERY, RestoreMarker
from kubectl_etcd.core.model.restore_observation import MemberHost, RestoreObservation
from kubectl_etcd.core.safety.clones import Boot, Leads
from kubectl_etcd.core.safety.health import Listing, Probe, Status
from tests import world

REVISION, SHA = 5000, "5a" * 32


def members(cp_nodes, names):
    def member(name, spec):
        found = world.member(name, {"learner": spec.get("learner", False)})
        return replace(found, id=world.member(spec.get("clone", name), {}).id)

    return tuple(member(name, cp_nodes.get(name, {})) for name in names)


def originals(cp_nodes):
    return [name for name, spec in cp_nodes.items() if "clone" not in spec]


def member_host(name, spec, cp_nodes, source):
    address, about = world.address_of(name, spec), spec.get("host", {})
    flags = {
        "name": spec.get("member_name", name),
        "initial-advertise-peer-urls": url(address, 2380),
        "advertise-client-urls": url(address, 2379),
    } | (spec.get("manifest") or {})
    pod = StaticPod(
        "etcd", {f: (v,) for f, v in flags.items()}, image=spec.get("image", "etcd:3.6.5-0")
    )
    has_data, sees = (
        spec.get("disk", True),
        members(cp_nodes, spec.get("sees", originals(cp_nodes))),
    )
    began = world.NOW - timedelta(minutes=spec.get("ticket", 0))
    addresses = tuple(member.addresses[0] for member in sees)
    return MemberHost(
        *(name, address, f"machine-{name}", (address,), "/var/lib/etcd", "/etc/kubernetes/pki"),
        ca_pins=world.FOREIGN if about.get("foreign") else world.OURS,
        own=Installation("etcd.yaml", pod) if spec.get("manifest", True) is not None else None,
        api_server=StaticPod("kube-apiserver"),
        runs_etcd=spec.get("health") != "unreachable",
        has_tools=about.get("tools", True),
        data_bytes=200_000_000 if has_data else 0,
        db_bytes=5_000_000 if has_data else 0,
        free_bytes=about.get("free", 10**10),
        contents=Contents(spec.get("revision", REVISION), sees, (), None) if has_data else None,
        marker=RestoreMarker(source, began, 2 * 10**9, addresses, ()) if "ticket" in spec else None,
        later_format=spec.get("marker_format"),
        boot_id="boot",
        servers=(about.get("server", "api.example.com"),),
        manifest_copies={"etcd": tuple(f"{MANIFESTS_DIR}/{f}" for f in about.get("copies", ()))},
    )


def probe(name, spec, cp_nodes):
    at, health = url(world.address_of(name, spec), 2379), spec.get("health", "healthy")
    if health == "unreachable":
        return Probe(at, silent_from=("10.0.0.1",))
    if health == "unknown":
        return Probe(at, obstacle="sshd forbids forwarding")
    is_healthy = health == "healthy"
    status = Status(
        *(1, 1, "3.6.5", int(is_healthy), 0, 0, 0),
        errors=tuple(f"alarm:{kind}" for kind in spec.get("alarms", ())),
        revision=spec.get("revision", REVISION),
    )
    return Probe(
        at, status, Listing(1, members(cp_nodes, spec.get("sees", originals(cp_nodes))), is_healthy)
    )


def leads(description, cp_nodes, survivor):
    """A node's `reports` is what its Node says, where that differs from its host."""

    def addresses(names):
        return frozenset(world.address_of(name, cp_nodes[name]) for name in names)

    def boot(name):
        said = cp_nodes[name].get("reports", {})
        return Boot(said.get("machine", f"machine-{name}"), said.get("boot", "boot"))

    ready, about = description.get("ready", ()), description.get("snapshot", {})
    return Leads(
        addresses([*description.get("named", ()), *survivor]),
        addresses(ready),
        description.get("server", "api.example.com"),
        {world.address_of(name, cp_nodes[name]): boot(name) for name in ready},
        () if survivor else members(cp_nodes, about.get("members", originals(cp_nodes))),
        description.get("by_variable", False),
    )


def case(description, line):
    cp_nodes = {name: spec or {} for name, spec in description["nodes"].items()}
    is_recovery = line.startswith("recover")
    ways = {n: s.get("host", "silent" if world.is_off(s) else {}) for n, s in cp_nodes.items()}
    hosts = {
        name: member_host(name, spec, cp_nodes, RECOVERY if is_recovery else SHA)
        for name, spec in cp_nodes.items()
        if not isinstance(ways[name], str)
    }
    observation = RestoreObservation(
        world.NOW,
        tuple(hosts.values()),
        {
            world.address_of(n, cp_nodes[n]): world.FAILURES[w]
            for n, w in ways.items()
            if n not in hosts
        },
        [probe(name, spec, cp_nodes) for name, spec in cp_nodes.items()],
        world.OURS,
        description.get("lock"),
        description.get("api_serves", False),
        leads(description, cp_nodes, line.split()[2:3] if is_recovery else []),
    )
    if is_recovery:
        return RestoreCase(observation, survivor=hosts[line.split()[2]])
    about = description.get("snapshot", {})
    summary = Summary(
        about.get("revision", 4000),
        members(cp_nodes, about.get("members", originals(cp_nodes))),
        tuple(Alarm(1, kind) for kind in about.get("alarms", ())),
        *("3.6.0", 5_000_000, SHA),
    )
    return RestoreCase(observation, Backup(Place("backup.db"), summary, about.get("ours", True)))
