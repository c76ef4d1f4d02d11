"""Clusters as values, from a few lines of description.

A description maps each name to what differs from a healthy stacked node. cpN is at 10.0.0.N.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kubectl_etcd.commands.check.findings import Audit
from kubectl_etcd.commands.membership.plan import external_pinning, pinning
from kubectl_etcd.core.inheritance import shared_pki
from kubectl_etcd.core.model.addresses import canonical, url
from kubectl_etcd.core.model.cluster import Cluster, Effort
from kubectl_etcd.core.model.hosts import Addon, HostFacts, HostFailure, Link, Obstacle
from kubectl_etcd.core.model.installation import from_environment
from kubectl_etcd.core.model.intent import NodeRequest, Request, Role
from kubectl_etcd.core.model.members import Alarm, Certificate, Etcd, Health, Member, Rival
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    CONTROL_PLANE_LABEL,
    ETCD,
    ZONE_LABEL,
    ApiReference,
    ExternalEtcd,
    KubeadmConfig,
    Node,
    StaticPod,
    Volume,
)
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.workloads import Budget, Requirement, Workload
from kubectl_etcd.core.safety.health import Digest
from kubectl_etcd.inventory.inventory import parse

NOW = datetime(2030, 1, 2, 3, 4, tzinfo=UTC)
CLUSTER_ID = 0xC1
OURS, FOREIGN = frozenset({"sha256:ours"}), frozenset({"sha256:foreign"})
CONFIG = KubeadmConfig("v1.34.3", "api.example.com:6443")
INSTALLED = ("/etc/kubernetes/kubelet.conf", "/var/lib/etcd/member")
TROUBLE = {
    Health.HEALTHY: "",
    Health.UNHEALTHY: "answers but has no leader",
    Health.SLOW: "does not answer in time, but its port accepts connections",
    Health.UNREACHABLE: "does not answer",
    Health.UNSTARTED: "was added but has not started",
    Health.UNKNOWN: "does not answer from here, and no survivor could ask it",
}
FAILURES = {
    "silent": HostFailure(Obstacle.SILENT, "Connection timed out."),
    "denied": HostFailure(Obstacle.DENIED, "the SSH login fails."),
}


def number(name):
    return int("".join(filter(str.isdigit, name)))


def address_of(name, spec):
    return canonical(spec.get("address", f"10.0.0.{number(name)}"))


def is_off(spec):
    return spec.get("health") in ("unreachable", "unstarted")


def member(name, spec):
    health = Health(spec.get("health", "healthy"))
    peer = spec.get("peer", address_of(name, spec))
    started, answers = health is not Health.UNSTARTED, health in (Health.HEALTHY, Health.UNHEALTHY)
    return Member(
        id=spec.get("id", 0xA0 + number(name)),
        name=spec.get("member_name", name) if started else "",
        peer_urls=(url(peer, 2380),),
        client_urls=(url(spec.get("client", peer), 2379),) if started else (),
        is_learner=spec.get("learner", False),
        health=health,
        trouble=spec.get("trouble", TROUBLE[health]),
        version=spec.get("version", "3.6.5") if answers else None,
        db_size=spec.get("size", 5_000_000) if answers else None,
        db_in_use=spec.get("used", spec.get("size", 5_000_000)) if answers else None,
        lag=spec.get("lag", 0) if answers else None,
        quota=spec.get("quota"),
    )


def node(name, spec):
    address = address_of(name, spec)
    labels = {CONTROL_PLANE_LABEL: ""} if spec.get("label", not spec.get("worker")) else {}
    flags = {flag: (value,) for flag, value in spec.get("flags", {}).items()}
    pods = {
        ETCD: StaticPod(f"etcd-{name}", {"initial-advertise-peer-urls": (url(address, 2380),)}),
        API_SERVER: StaticPod(f"kube-apiserver-{name}", flags, ready=spec.get("api", True)),
    }
    return Node(
        name=spec.get("node_name", name),
        uid=spec.get("uid", f"uid-{name}"),
        machine_id=spec.get("machine", f"machine-{name}"),
        addresses=(spec.get("moved_to", address),),
        ready=spec.get("ready", True),
        labels=labels | ({ZONE_LABEL: spec["zone"]} if "zone" in spec else {}),
        pods=pods if spec.get("pods", not spec.get("worker")) else {},
        manager=spec.get("manager"),
        api_is_ready=None if spec.get("withheld") else spec.get("api", True),
        is_up=spec.get("host") != "silent" and ("host" in spec or not is_off(spec)),
    )


def host(name, spec, *, installed):
    """`host` is "silent", "denied", or what differs on a machine that answers."""
    about = spec.get("host", "silent" if is_off(spec) else {})
    if isinstance(about, str):
        return FAILURES[about]
    address = address_of(name, spec | about)
    installed = about.get("installed", installed)
    files = dict.fromkeys(shared_pki(CONFIG) if installed else (), "same") | about.get("files", {})
    return HostFacts(
        machine_id=about.get("machine", spec.get("machine", f"machine-{name}")),
        hostname=about.get("hostname", name),
        addresses=(address, *about.get("holds", ())),
        is_through_pod=about.get("pod", False),
        clock_offset=about.get("clock", 0),
        kubeconfigs={f"/etc/kubernetes/{n}.conf": s for n, s in about.get("servers", {}).items()},
        peer_facing_address=address,
        default_address=address,
        interfaces=("eth0",),
        kubeadm_version=about.get("kubeadm", "v1.34.3"),
        ca_pins=(FOREIGN if about.get("foreign") else OURS) if installed else frozenset(),
        leftovers=INSTALLED if installed else tuple(about.get("leftovers", ())),
        runs_etcd=about.get("runs_etcd", False),
        files={path: digest for path, digest in files.items() if digest},
        addons=tuple(Addon(**addon) for addon in about.get("addons", ())),
        manifest_copies={
            component: (f"/etc/kubernetes/manifests/{component}.yaml.backup",)
            for component in about.get("copies", ())
        },
        free_bytes=about.get("free", 10**10),
        data_free_bytes=about.get("free", 10**10),
    )


def config(about):
    settings = dict(about)
    flags = {flag: (value,) for flag, value in settings.pop("flags", {}).items()}
    volumes = tuple(Volume(path, path) for path in settings.pop("volumes", ()))
    listed = tuple(url(address, 2379) for address in settings.pop("external", ()))
    external = ExternalEtcd(listed, "", "", "") if listed else None
    extras = {"extra_flags": {API_SERVER: flags}, "extra_volumes": volumes, "external": external}
    return replace(CONFIG, **extras, **settings)


def installed_apart(name, spec, facts, has_events):
    """Its member runs under systemd. `layout` may be docker, pod, unknown or foreign."""
    if not isinstance(facts, HostFacts):
        return facts
    address, layout = address_of(name, spec), spec.get("layout")
    text = f"ETCD_ADVERTISE_CLIENT_URLS={url(address, 2379)}\nETCD_TRUSTED_CA_FILE=/ssl/ca.pem"
    units = ("etcd", "etcd-events")[: 1 + has_events] if spec.get("member", True) else ()
    program = "" if layout == "docker" else "/bin/etcd"
    units = {"unknown": (), "foreign": ("etcd",)}.get(layout, units)
    pins = frozenset({"sha256:other" if layout == "foreign" else "sha256:etcd"} if units else ())
    own = (from_environment(f"/etc/{unit}.env", text, unit, program, "") for unit in units)
    return replace(
        facts,
        leftovers=facts.leftovers if spec.get("node", True) else (),
        installations=tuple(replace(one, unit="") if layout == "pod" else one for one in own),
        has_etcd_ca_key=spec.get("ca_key", True),
        ca_pins=facts.ca_pins | pins,
        etcd_ca_pins=pins,
    )


def external(found, description, cp_nodes):
    """`events` maps hosts to what differs in the events cluster. A node's `lists` are addresses."""
    listed, events = description["config"]["external"], description.get("events")

    def with_lists(node):
        addresses = cp_nodes[node.name].get("lists", listed)
        flags = {"etcd-servers": (",".join(url(at, 2379) for at in addresses),)}
        if events is not None:
            flags["etcd-servers-overrides"] = (
                "/events#" + ";".join(url(a, 2379) for a in addresses),
            )
        pods = {API_SERVER: StaticPod(API_SERVER, flags)} if node.pods else {}
        return replace(node, pods=pods, api_is_ready=node.is_up)

    overrides = {"etcd-servers-overrides": ("/events#" + ";".join(url(a, 2379) for a in listed),)}
    twins = tuple(
        member(name, {"id": 0xE0 + number(name), **cp_nodes.get(name, {}), **(spec or {})})
        for name, spec in (events or {}).items()
    )
    cluster = replace(
        found.cluster,
        nodes=tuple(map(with_lists, found.cluster.nodes)),
        config=replace(found.cluster.config, extra_flags={API_SERVER: overrides if twins else {}}),
        etcd_ca_pins=frozenset({"sha256:etcd"}),
        events=Etcd(0xE1, twins, twins[0].id) if twins else None,
        inventory=parse(description.get("inventory", {})),
    )
    hosts = {
        address_of(n, s): installed_apart(n, s, found.report(address_of(n, s)), bool(twins))
        for n, s in cp_nodes.items()
    }
    return replace(found, cluster=cluster, hosts=hosts)


def observation(description):
    cp_nodes = {name: spec or {} for name, spec in description["nodes"].items()}
    with_member = {n: s for n, s in cp_nodes.items() if s.get("member", not s.get("worker"))}
    members = tuple(member(name, spec) for name, spec in with_member.items())
    by_name = dict(zip(with_member, members, strict=True))
    healthy = [name for name in with_member if by_name[name].is_healthy_voter]
    leader = description.get("leader", healthy[0] if healthy else None)
    rivals = tuple(
        Rival(0xBAD, (), (address_of(name, cp_nodes[name]),), has_quorum=True)
        for name in description.get("rivals", ())
    )
    alarms = tuple(
        Alarm(0xA0 + number(n), kind) for n, kind in description.get("alarms", {}).items()
    )
    has_api = "api_error" not in description
    cluster = Cluster(
        etcd=Etcd(CLUSTER_ID, members, leader and by_name[leader].id, rivals, alarms),
        now=NOW,
        config=config(description.get("config", {})) if has_api else None,
        api_error=description.get("api_error", ""),
        nodes=tuple(node(n, s) for n, s in cp_nodes.items() if s.get("node", has_api)),
        references=tuple(
            ApiReference(source, server, tuple(addresses))
            for source, (server, *addresses) in description.get("references", {}).items()
        ),
        ca_pins=OURS,
        etcd_is_foreign=description.get("foreign", False),
        lock_holder=description.get("lock"),
        identity_error=description.get("identity_error", ""),
        records_error=description.get("records_error", ""),
        effort=Effort(description.get("seconds", 0), ("ssh",) * description.get("ssh", False)),
    )
    spares = {name: spec or {} for name, spec in description.get("spares", {"cp9": {}}).items()}
    spares |= {name: {"host": {"installed": True}} for name in description.get("joined", ())}
    found = Observation(
        cluster,
        hosts={address_of(n, s): host(n, s, installed=True) for n, s in cp_nodes.items()},
        newcomers={n: host(n, s, installed=False) for n, s in spares.items()},
        workloads={
            name: tuple(Workload("shop", **pod) for pod in spec.get("workloads", ()))
            for name, spec in cp_nodes.items()
        },
        blocked={Link(*link): why for *link, why in description.get("blocked", ())},
        endpoint_answers=description.get("endpoint_answers", True),
        budgets=tuple(
            Budget("shop", app, (Requirement("app", "In", (app,)),), allowed)
            for app, allowed in description.get("budgets", {}).items()
        ),
    )
    if cluster.is_external:
        found = external(found, description, cp_nodes)
    if description.get("host_access") == "none" or not found.is_wanted:
        found = replace(found, hosts={}, newcomers={})
    if "unfinished" in description:
        earlier = replace(intent_for(found, description["unfinished"]), id="before")
        found = replace(found, cluster=replace(cluster, operations=(earlier,)))
    return found


def request(line):
    """From the words of add, remove or replace."""
    verb, *rest = words = line.split()
    given = dict(zip(rest, [*rest[1:], ""], strict=False))
    if verb == "add":
        hosts = rest[: next((i for i, word in enumerate(rest) if word.startswith("-")), None)]
        node_requests = [NodeRequest(joins=True, host=name) for name in hosts or [None]]
    elif "=" in rest[0]:
        pairs = (word.split("=") for word in rest if "=" in word)
        node_requests = [NodeRequest(old, True, new) for old, new in pairs]
    else:
        node_requests = [
            NodeRequest(rest[0], verb == "replace", given.get("--with"), "--in-place" in given)
        ]
    zones = {"": given["--zone"]} if "--zone" in given else {}
    addresses = {"": given["--address"]} if "--address" in given else {}
    return Request(
        tuple(words),
        tuple(node_requests),
        zones,
        addresses,
        given.get("--role") and Role(given["--role"]),
    )


def intent_for(found, line):
    pin = external_pinning.pin if found.cluster.is_external else pinning.pin
    return pin(found, request(line), "abc123", "ops@desk")


def certificate(holder, names, days=365):
    return Certificate(
        holder, "CN=x", "CN=ca", NOW - timedelta(1), NOW + timedelta(days), (*names,)
    )


def audit(found, about):
    """`about` is a description's `audit`."""
    cp_nodes = {cp_node.name: cp_node for cp_node in found.cluster.cp_nodes}
    return Audit(
        found.cluster,
        certificates={
            cp_nodes[name].address: {
                file: certificate(f"{name}:{file}.crt", **spec) for file, spec in files.items()
            }
            for name, files in about.get("certificates", {}).items()
        },
        digests={
            cp_nodes[n].member.id: Digest(value, 1) for n, value in about.get("hashes", {}).items()
        },
        service_addresses=tuple(about.get("service", ())),
        behind_endpoint=frozenset(about["behind"]) if "behind" in about else None,
    )
