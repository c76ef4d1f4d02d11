"""How to describe a condition and its way out. Refusals and findings say it in the same words."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kubectl_etcd.core.drift import Drift
from kubectl_etcd.core.model.addresses import (
    API_PORT,
    PEER_PORT,
    is_loopback,
    split,
    url,
    with_port,
)
from kubectl_etcd.core.model.cluster import Cluster, Effort
from kubectl_etcd.core.model.hosts import Link
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.model.mapping import ControlPlaneNode
from kubectl_etcd.core.model.members import CORRUPT, NOSPACE, Alarm, Health, Member, Rival
from kubectl_etcd.core.model.nodes import (
    CALLERS_KUBECONFIG,
    ENDPOINT,
    ETCD,
    RESTART_BY_HAND,
    ApiReference,
)
from kubectl_etcd.core.safety.health import Digest
from kubectl_etcd.core.safety.quorum import Quorum
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import command, listed, release_of, size

OLDEST_ETCD, OLDEST_KUBEADM = (3, 5), (1, 29)
# A member that needs longer than this is in trouble, and more patience will not help.
PATIENT_SECONDS = 10
TRY_THE_API = "kubectl get --raw /readyz"
RENEW = "kubeadm certs check-expiration\nkubeadm certs renew all"
RENEW_BY_KUBESPRAY = "ansible-playbook cluster.yml --tags etcd -e force_etcd_cert_refresh=true"
CHECK = command("check")
SHRINK = command("defrag", "--compact")
DISARM = command("alarm", "disarm")
RESTORE = command("snapshot", "restore", "FILE")
EDIT_CONFIG = "kubectl -n kube-system edit configmap kubeadm-config"
SET_ENDPOINT = command("set-endpoint", "HOST:PORT")

NO_ENDPOINT = Objection(
    "kubeadm joins no control-plane node to a cluster without a controlPlaneEndpoint.\n"
    "Give it a stable address, such as a load balancer's:",
    SET_ENDPOINT,
)
FOREIGN_ETCD = Objection(
    "the etcd that answers does not hold the cluster that the kubeconfig names.\n"
    "Make --context, --endpoints and --pki-dir agree. To see the contexts:",
    "kubectl config get-contexts",
)


def of_events(objection: Objection) -> Objection:
    return replace(objection, message=f"in the events cluster, {objection.message}")


def without_events(cluster: Cluster) -> Objection:
    return Objection(
        f"the API servers keep Events in a second etcd cluster, and {cluster.events_error}.\n"
        "Start its members. On their hosts:",
        "systemctl restart etcd-events",
    )


def renewal(holder: str) -> str:
    """Kubespray keeps etcd's certificates in a folder of its own."""
    return RENEW_BY_KUBESPRAY if "/etc/ssl/etcd" in holder else RENEW


def more_time(effort: Effort) -> str:
    return f"--request-timeout={max(PATIENT_SECONDS, 3 * effort.seconds):g}s"


def try_ssh(effort: Effort, host: str) -> str:
    return shlex.join((*effort.ssh, host, "sudo", "-n", "true"))


def read_log(cluster: Cluster) -> str:
    if cluster.is_external:
        return "journalctl -u etcd -n 50"
    return "tail /var/log/pods/kube-system_etcd-*/etcd/*.log"


def stop_member(cluster: Cluster) -> str:
    """Its files stay as they are, and it ends even if it is frozen."""
    if cluster.is_external:
        return "systemctl stop etcd  # or its container"
    own = "--name '^etcd$' --label io.kubernetes.pod.namespace=kube-system"
    return f"systemctl stop kubelet\ncrictl ps -q {own} | xargs -r crictl stop"


def way_out(cluster: Cluster, unhealthy: Sequence[Member]) -> Objection:
    """What to do about members that are not healthy. Its message follows their troubles."""
    if any(member.fails_tls for member in unhealthy):
        return Objection("On that host:", RENEW)
    # While the healthy voters alone are a quorum, it can spare all the others.
    if cluster.quorum.holds and (gone := [member for member in unhealthy if member.is_gone]):
        it = "it" if len(gone) == 1 else "them"
        removals = "\n".join(command("remove", cluster.target_for(member)) for member in gone)
        return Objection(f"Bring {it} back, or remove {it} first:", removals)
    if any(member.health is Health.SLOW for member in unhealthy):
        lead = "Slow is not dead: look at the load on the host and its disk."
        if cluster.effort.seconds >= PATIENT_SECONDS:
            return Objection(f"{lead} To read its log there:", read_log(cluster))
        longer = command("status", more_time(cluster.effort))
        return Objection(f"{lead} Any command waits longer with this flag:", longer)
    if any(member.health is Health.UNKNOWN for member in unhealthy):
        return _ask_from_a_survivor(cluster)
    if any(member.answers for member in unhealthy):
        lead = "It runs. Check port 2380 and the peer certificates, and on its host read:"
        return Objection(lead, read_log(cluster))
    return Objection("Bring it back. To see why it stopped, on its host:", read_log(cluster))


def _ask_from_a_survivor(cluster: Cluster) -> Objection:
    if not cluster.effort.ssh:
        return Objection("To ask from a survivor:", command("status", "--host-access", "ssh"))
    hosts = (
        cp_node.name for cp_node in cluster.cp_nodes if cp_node.member and cp_node.member.answers
    )
    return Objection(
        "Asking from a survivor needs SSH with sudo and TCP forwarding. To try the login:",
        try_ssh(cluster.effort, next(hosts, "HOST")),
    )


def fix_first(lead: str, cluster: Cluster, unhealthy: Sequence[Member]) -> Objection:
    if not unhealthy:
        return Objection(f"{lead}\nTake fewer nodes at a time.")
    states = " ".join(f"{cluster.name_of(member)} {member.trouble}." for member in unhealthy)
    way = way_out(cluster, unhealthy)
    return Objection(f"{lead}\n{states} {way.message}", way.fix)


def about_voter(cluster: Cluster, member: Member) -> Objection:
    """What to do about one that is not healthy. Its message follows the trouble."""
    if not member.is_gone or not cluster.quorum.holds:
        return way_out(cluster, [member])
    target = cluster.target_for(member)
    if cluster.etcd.has_rival_at(cluster.cp_node_of(member).address):
        # No node may join beside a second cluster.
        return Objection("To retire that node, and set its data aside:", command("remove", target))
    if sum(bool(voter.trouble) for voter in cluster.etcd.voters) > 1:
        # No node may join until the others are healthy too.
        return Objection("Bring it back, or remove it:", command("remove", target))
    return Objection("Bring it back, or replace it:", command("replace", target, "--with", "HOST"))


def about_identity(cluster: Cluster) -> Objection | None:
    """None if etcd holds the kubeconfig's cluster, or was in no state to be asked."""
    if cluster.etcd_is_foreign:
        return FOREIGN_ETCD
    if not cluster.identity_error:
        return None
    return Objection(
        "nothing shows that this etcd holds the cluster that the kubeconfig names: "
        f"{cluster.identity_error}.\nAny command waits longer for it with this flag:",
        command("status", more_time(cluster.effort)),
    )


def about_wrong_etcd(cluster: Cluster) -> Objection | None:
    """Why nothing should be done with the etcd that answers, if it may not be the one meant."""
    etcd = cluster.etcd
    if cluster.api_is_empty and not etcd.rivals:
        return about_empty_api(cluster.api_error)
    older = next(filter(etcd.may_have_replaced, etcd.rivals), None)
    if older and cluster.may_have_begun_anew:
        return about_rival(cluster, older)
    return about_identity(cluster)


def without_quorum(cluster: Cluster) -> Objection:
    now = cluster.quorum
    unhealthy = [member for member in cluster.etcd.voters if member.trouble]
    count = f"{now.healthy} of {now.voters} voters are healthy, and {now.needed} are needed."
    if cluster.etcd.is_available:
        return fix_first(f"etcd serves, but as far as can be seen {count}", cluster, unhealthy)
    if cluster.is_quorum_unknown:
        return fix_first("nothing shows whether there is a quorum.", cluster, unhealthy)
    if any(member.health is Health.SLOW for member in unhealthy):
        return fix_first(f"there is no quorum: {count}", cluster, unhealthy)
    silent = [cluster.name_of(member) for member in unhealthy if not member.answers]
    if not silent:
        return Objection(
            f"there is no quorum: {count}\nAll of them run, so they cannot reach one another. "
            "Check port 2380 and the peer certificates, and on each host read:",
            read_log(cluster),
        )
    missing = max(1, now.needed - (now.voters - len(silent)))
    survivor = next((cluster.name_of(member) for member in unhealthy if member.answers), "HOST")
    last_resort = command("recover", "--from", survivor)
    names = listed(sorted(silent))
    which = names if missing >= len(silent) else f"{missing} of {names}"
    return Objection(
        f"there is no quorum: {count}\nRestart {which} before you try `{last_resort}` or a "
        "snapshot: a restart loses nothing. On that host:",
        "systemctl restart kubelet"
        if cluster.is_stacked
        else "systemctl restart kubelet  # or etcd",
    )


def about_learner(cluster: Cluster, member: Member) -> Objection:
    who = f"the learner {member.hex_id} at {listed(member.peer_urls)}"
    state = member.trouble or "has caught up, and waits to be promoted"
    wait = "" if member.health is Health.UNSTARTED else "Let its join finish. "
    return Objection(
        f"{who} {state}, and etcd takes one learner at a time.\n{wait}If no join is running:",
        command("remove", member.hex_id),
    )


def about_rival(cluster: Cluster, rival: Rival) -> Objection:
    def names(addresses: Sequence[str]) -> list[str]:
        return [next((s.name for s in cluster.cp_nodes if s.address == at), at) for at in addresses]

    ours = [
        cp_node.name for cp_node in cluster.cp_nodes if cp_node.member and cp_node.member.answers
    ]
    theirs = names(rival.addresses)
    state = "takes writes of its own" if rival.has_quorum else "has no quorum"
    both = (
        "there are two etcd clusters.\n"
        f"  {cluster.etcd.cluster_id:x} answers on {listed(ours)}\n"
        f"  {rival.cluster_id:x} answers on {listed(theirs)}, and {state}\n"
    )
    if cluster.may_have_begun_anew and cluster.etcd.may_have_replaced(rival):
        return Objection(
            f"{both}The second has more members and more writes, so the first may have lost its "
            f"data and begun anew. Bring the second's members back. On {listed(ours)}, as root:",
            stop_member(cluster),
        )
    if not cluster.quorum.holds:
        lead = "Neither can be retired until most of the first one's voters are healthy."
        return Objection(f"{both}{lead} On their hosts, read:", read_log(cluster))
    return Objection(
        f"{both}If the first has the data that you want, retire the second:",
        "\n".join(command("remove", name) for name in theirs),
    )


def about_lock(holder: str) -> Objection:
    return Objection(f"{holder}.\nWait for it to end. To follow it:", command("status", "--watch"))


def about_unfinished(intent: Intent) -> Objection:
    return Objection(
        f"an operation that {intent.started_by} began at {intent.started_at:%Y-%m-%d %H:%M} UTC "
        "is unfinished.\nContinue it, or drop it with `kubectl etcd abort`:",
        command(*intent.words),
    )


def about_unreadable(key: str, why: str) -> Objection:
    return Objection(
        f"the record {key} cannot be read: {why}.\n"
        "Continue with the release that wrote it. If nobody can, delete the record:",
        f"etcdctl del {key}",
    )


def about_empty_api(cause: str) -> Objection:
    return Objection(
        f"{cause.rstrip('.')}.\nIf kubeadm built this cluster, that node's etcd has lost its "
        "data, and has begun an empty cluster of its own. To ask etcd on another node:",
        command("status", "--endpoints", "ADDRESS", "--host-access", "ssh"),
    )


def without_api(cluster: Cluster) -> Objection:
    cause = f"Kubernetes cannot be read, so Nodes are unknown: {cluster.api_error.rstrip('.')}."
    olds = (old for intent in cluster.unfinished for old in intent.departures)
    if stopped := [old.name for old in olds if cluster.etcd.member(old.member_id)]:
        lead = f"An unfinished change may have stopped the API server on {listed(stopped, 'or')}."
        return Objection(f"{cause}\n{lead} To start it again, as root there:", RESTART_BY_HAND)
    return Objection(
        f"{cause}\nPoint a kubeconfig at an API server that works, and try it with:",
        TRY_THE_API,
    )


def about_versions(cluster: Cluster) -> Iterator[Objection]:
    upgrade = "kubeadm upgrade plan"
    old = {
        member.version or ""
        for member in cluster.etcd.members
        if (release_of(member.version) or OLDEST_ETCD) < OLDEST_ETCD
    }
    if old:
        yield Objection(f"changes need etcd 3.5 or later, not {listed(sorted(old))}:", upgrade)
    if not (config := cluster.config):
        return
    if (release_of(config.kubernetes_version) or OLDEST_KUBEADM) < OLDEST_KUBEADM:
        found = config.kubernetes_version
        yield Objection(f"changes need kubeadm 1.29 or later, not {found}:", upgrade)
    elif not config.learner_mode:
        yield Objection(
            "EtcdLearnerMode is off, so a failed join could cost quorum.\n"
            "Take it out of featureGates:",
            EDIT_CONFIG,
        )


def etcdctl(cluster: Cluster, *words: str, avoid: int | None = None) -> str:
    """As it can be typed with only a kubeconfig, which is of use only while the API serves."""
    cp_nodes = [
        s for s in cluster.cp_nodes if s.is_healthy_voter and s.member and s.member.id != avoid
    ]
    pods = [
        cp_node.node.pods[ETCD]
        for cp_node in cp_nodes
        if cp_node.node and ETCD in cp_node.node.pods
    ]
    if not pods or not cluster.config:
        return " ".join(("etcdctl", *words))
    pki = f"{cluster.config.pki_dir}/etcd"
    client = f"{pki}/healthcheck-client"
    tls = (f"--cacert={pki}/ca.crt", f"--cert={client}.crt", f"--key={client}.key")
    inside = ("kubectl", "-n", "kube-system", "exec", pods[0].name, "--")
    return shlex.join((*inside, "etcdctl", *tls, *words))


def fullness(cluster: Cluster, member: Member) -> str:
    return f"{size(member.db_size or 0)} of its {size(cluster.quota_of(member))} quota"


def raiser(cluster: Cluster, alarm: Alarm) -> str:
    if member := cluster.etcd.member(alarm.member_id):
        return cluster.name_of(member)
    return f"the former member {alarm.member_id:x}" if alarm.member_id else "etcd"


def about_alarm(cluster: Cluster, alarm: Alarm) -> Objection:
    member, who = cluster.etcd.member(alarm.member_id), raiser(cluster, alarm)
    if alarm.kind != NOSPACE:
        lead = f"{who} has raised {alarm.kind}, so etcd takes no writes."
        if not member:
            return Objection(f"{lead} This compares the members' data, and disarms it:", DISARM)
        now = cluster.quorum
        accused = sum(bool(cluster.etcd.member(a.member_id)) for a in cluster.etcd.raised(CORRUPT))
        if accused > max(1, now.voters - now.needed):
            return Objection(
                f"{lead} So have others, which one member with bad data can cause.\nIf the finding "
                "data-mismatch of `check` names a member to replace, do that. Only if no majority "
                "agrees, go back to a snapshot:",
                RESTORE,
            )
        return Objection(
            f"{lead}\nThis removes that member, disarms the alarm, and joins the node again:",
            command("replace", cluster.target_for(member), "--in-place"),
        )
    largest = member or max(cluster.etcd.members, key=lambda other: other.db_size or 0)
    lead = (
        f"{who} has raised NOSPACE, so etcd takes no writes. "
        f"{cluster.name_of(largest)}'s database has {fullness(cluster, largest)}."
    )
    after = " Fix CORRUPT first." if cluster.etcd.raised(CORRUPT) else ""
    return Objection(f"{lead}{after} This makes room, and disarms it:", SHRINK)


def about_digests(cluster: Cluster, digests: Mapping[int, Digest]) -> Objection | None:
    """None if the members' data agree."""
    sides: dict[Digest, list[str]] = {}
    for member in cluster.etcd.members:
        if member.id in digests:
            sides.setdefault(digests[member.id], []).append(cluster.target_for(member))
    if len(sides) < 2:
        return None
    lines = "".join(f"  {digest.value:08x} on {listed(names)}\n" for digest, names in sides.items())
    lead = f"the members' data differ at one revision.\n{lines}"
    largest, *others = sorted(sides.values(), key=len, reverse=True)
    if len(largest) < cluster.quorum.needed:
        return Objection(f"{lead}No majority agrees. Go back to a snapshot:", RESTORE)
    rebuilds = (command("replace", name, "--in-place") for names in others for name in names)
    return Objection(f"{lead}Rebuild what differs from the majority:", "\n".join(rebuilds))


def about_space(name: str, folder: str, free: int, needed: int) -> Objection:
    return Objection(
        f"{name} has {size(free)} free in {folder}, and needs {size(needed)}.\nMake room."
    )


def about_peer_url(cluster: Cluster, cp_node: ControlPlaneNode) -> Objection:
    right = url(cp_node.address, PEER_PORT)
    hex_id, stored = (
        (cp_node.member.hex_id, cp_node.member.peer_urls) if cp_node.member else ("ID", ())
    )
    return Objection(
        f"{cp_node.name} runs at {cp_node.address}, but its stored peer URL is "
        f"{listed(stored)}, where a new member would look for it.\n"
        f"See that --listen-peer-urls in its etcd.yaml has {right}, and then:",
        etcdctl(cluster, "member", "update", hex_id, f"--peer-urls={right}"),
    )


def about_stale_references(cluster: Cluster, *sources: str) -> Iterator[Objection]:
    endpoint = cluster.reference(ENDPOINT)
    for reference in filter(None, map(cluster.reference, sources)):
        is_local = is_loopback(reference.addresses[0])  # a proxy on each node
        if endpoint and not is_local and not reference.leads_where(endpoint):
            yield Objection(
                f"{reference.source} names {reference.server}, and controlPlaneEndpoint is "
                f"{endpoint.server}.\nTo make them agree:",
                command("set-endpoint", with_port(*split(endpoint.server, API_PORT))),
            )


def about_drift(found: Mapping[Drift, Sequence[str]]) -> Objection:
    lines = "".join(f"  on {listed(names)}, {drift}\n" for drift, names in found.items())
    return Objection(
        f"kubeadm-config does not describe the nodes that run.\n{lines}"
        "A replacement keeps its node's flags, but kubeadm's own upgrade does not. Give every node "
        "the same flags, and put them in extraArgs, and their files in extraVolumes:",
        EDIT_CONFIG,
    )


def about_blocked(blocked: Mapping[Link, str]) -> Objection:
    sources: dict[tuple[str, int, str], list[str]] = {}
    for link, why in blocked.items():
        where = f"{link.target} at {with_port(link.address, link.port)}"
        sources.setdefault((where, link.port, why), []).append(link.source)
    lines = (f"  from {listed(names)} to {to}: {why}\n" for (to, _, why), names in sources.items())
    ports = listed(map(str, sorted({link.port for link in blocked})))
    return Objection(
        f"connections that the cluster needs do not get through.\n{''.join(lines)}"
        f"Open TCP {ports} between them. If a new host is known by the wrong one of its "
        "addresses, give the right one with --address."
    )


def about_managers(cluster: Cluster) -> Iterator[Objection]:
    owned = {n.manager: n.name for n in cluster.nodes if n.manager and n.is_control_plane}
    for manager, name in owned.items():
        yield Objection(
            f"{manager} owns this control plane, and may undo or repeat a change.\n"
            "Make the change there. To see what marks the Node:",
            f"kubectl describe node {name}",
            acceptable=True,
        )


def about_conflict(conflict: str) -> Objection:
    return Objection(
        f"{conflict}.\nDelete the Node, or remove the member by its ID, that is stale. "
        "To compare them:",
        "kubectl get nodes -o wide\n" + command("status", "-o", "wide"),
    )


def about_pins(name: str, pinned: Sequence[ApiReference], *, acceptable: bool) -> Objection:
    if all(reference.source == CALLERS_KUBECONFIG for reference in pinned):
        way_out = "Point it at a load balancer, or at a node that stays:"
        fix = "kubectl config set-cluster CLUSTER --server https://HOST:PORT"
    else:
        way_out, fix = "Move the cluster to a stable address:", SET_ENDPOINT
    return Objection(
        f"these reach the API at {name}'s own address, and lose it when {name} goes.\n"
        + "".join(f"  {reference.source}: {reference.server}\n" for reference in pinned)
        + way_out,
        fix,
        acceptable,
    )


def zone_arithmetic(zones: Sequence[str | None], fatal: Sequence[str]) -> str:
    left = len(zones) - max(zones.count(zone) for zone in fatal)
    return (
        f"the loss of zone {listed(fatal, 'or')} ends the cluster: it leaves {left} of "
        f"{len(zones)} voters, and {Quorum(len(zones), left).needed} are needed."
    )
