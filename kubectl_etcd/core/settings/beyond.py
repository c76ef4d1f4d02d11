"""What a new node does without, other than single settings of its pods and its kubelet."""

import ipaddress
from collections.abc import Collection, Iterator, Sequence

from kubectl_etcd.core.drift import STORAGE_FLAGS
from kubectl_etcd.core.model.addresses import host_of, is_ip, is_loopback
from kubectl_etcd.core.model.intent import Arrival
from kubectl_etcd.core.model.node_metadata import is_of_the_machine
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    MANIFESTS_DIR,
    OLD_ZONE_LABEL,
    ZONE_LABEL,
    Node,
)
from kubectl_etcd.core.settings.carrying import Choice
from kubectl_etcd.core.settings.kubelet import flags_in
from kubectl_etcd.core.settings.model import KUBELET_CONFIG, Carried, Omission
from kubectl_etcd.core.settings.pods import tree_of
from kubectl_etcd.core.settings.renaming import mentioned
from kubectl_etcd.core.settings.sources import Source
from kubectl_etcd.core.words import listed

_SET_BY_EVERY_KUBELET = ("hostname", "arch", "os")


def of_storage(choice: Choice, carried: Carried, serving: Sequence[Source]) -> Iterator[Omission]:
    """API servers that disagree on these cannot read what the others write."""
    own, configured = carried.of(API_SERVER, "flags"), choice.config.extra_flags.get(API_SERVER, {})
    shown = {peer.name: peer.node.pod(API_SERVER) for peer in serving}
    flags = {name: tree_of(pod, API_SERVER)["flags"] for name, pod in shown.items() if pod}
    for flag in STORAGE_FLAGS:
        values = list(own.get((flag,), configured.get(flag)) or ())
        if others := [name for name in flags if flags[name].get(flag, []) != values]:
            theirs = _spelled(flag, flags[others[0]].get(flag, []))
            yield Omission(
                f"{API_SERVER} {theirs}",
                f"{listed(others)} run so, and {choice.name} would get {_spelled(flag, values)}",
                f"Give every API server the same --{flag}, and put it in kubeadm-config",
                is_acceptable=False,
            )


def _spelled(flag: str, values: Sequence[str]) -> str:
    return " ".join(f"--{flag}={value}" for value in values) or f"no --{flag}"


def of_unread(choice: Choice, *, is_reached: bool) -> Iterator[Omission]:
    """An old host that is not reached is dead, or other guards refuse for it."""
    old, read = choice.old, [peer.name for peer in choice.peers if peer.node.kubelet.config]
    if old and old.node.kubelet.config is None:
        why = old.node.failure or "its kubelet has no configuration file"
        instead = f"; those of {listed(read)} are taken" if read else ""
        cure = f"Fix that on {old.name}" if is_reached and old.node.failure else ""
        yield Omission(f"{old.name}'s kubelet settings", f"{why.rstrip('.')}{instead}", cure)
    elif old and not old.node.built:
        yield Omission(f"{old.name}'s manifests", old.node.failure.rstrip("."), "Fix that")
    elif not old and not (read and any(peer.node.built for peer in choice.peers)):
        why = next((peer.node.failure for peer in choice.peers if peer.node.failure), "")
        yield Omission("the nodes' settings", why.rstrip(".") or "none can be read", "Fix that")
    if choice.kubelet_config is None and (read or (old and old.node.kubelet.config)):
        reason = "the ConfigMap kubelet-config cannot be read, so there is nothing to compare with"
        yield Omission(f"edits to {KUBELET_CONFIG}", reason, "Make that ConfigMap readable")


def of_copies(choice: Choice) -> Iterator[Omission]:
    for path in choice.old.node.differing_copies if choice.old else ():
        yield Omission(
            f"what only {path} has",
            "it differs from kubeadm's own file, and the kubelet may run either",
            f"Keep the right one under kubeadm's name, and move the other out of {MANIFESTS_DIR}",
        )


def of_certificate(choice: Choice, shared_addresses: Collection[str]) -> Iterator[Omission]:
    """Names that were added to the API server's certificate by hand."""
    config = choice.config
    sources = [s for s in (choice.old,) if s and s.node.certificate_names]
    sources = sources or [peer for peer in choice.peers if peer.node.certificate_names]
    service = ("kubernetes", "default", "svc", config.dns_domain)
    given = {*config.cert_sans, host_of(config.endpoint), choice.name}
    given |= {".".join(service[:end]) for end in range(1, 5)}
    services = [
        ipaddress.ip_network(net.strip(), False) for net in config.service_subnet.split(",")
    ]
    for name in sources[0].node.certificate_names if sources else ():
        source = sources[0]
        is_service = is_ip(name) and any(ipaddress.ip_address(name) in net for net in services)
        is_its_own = name in (source.name, source.address, *source.renames, *source.unmatched)
        is_common = all(name in other.node.certificate_names for other in sources)
        if name in given or is_service or is_loopback(name) or is_its_own or not is_common:
            continue
        is_for_clients = name in shared_addresses or not (
            is_ip(name) or (mentioned(name, [source.name]) and not source.is_same_machine)
        )
        yield Omission(
            f"the name {name} in the API server's certificate",
            "kubeadm-config does not have it",
            "Add it to apiServer.certSANs with `kubectl -n kube-system edit configmap "
            "kubeadm-config`" * is_for_clients,
        )


def of_node(choice: Choice, old: Node, new: Arrival) -> Iterator[Omission]:
    """What is true of the old machine alone."""
    assert choice.old is not None
    theirs, own = choice.old.node.kubelet, flags_in(choice.kubelet.files.values())
    is_by_hand = "provider-id" in theirs.flags or bool((theirs.config or {}).get("providerID"))
    if old.provider_id:
        cure = f"Set --provider-id in {new.label}'s /etc/default/kubelet"
        cure *= is_by_hand and "provider-id" not in own
        yield Omission(f"provider ID {old.provider_id}", f"it names {old.name}'s machine", cure)
    labels_itself = any(ZONE_LABEL in labels for labels in own.get("node-labels", ()))
    if old.zone and not new.zone and not labels_itself:
        reason = f"where {new.label} stands is not known"
        if old.provider_id and not is_by_hand:
            yield Omission(f"zone {old.zone}", f"{reason}, and its cloud may set it")
        else:
            yield Omission(f"zone {old.zone}", reason, f"Give its zone, as in --zone {old.zone}")
    kept = new.node_metadata.labels if new.node_metadata else {}
    for key, value in old.labels.items():
        is_known = key in (ZONE_LABEL, OLD_ZONE_LABEL) or key.endswith(_SET_BY_EVERY_KUBELET)
        if is_of_the_machine(key) and key not in kept and not is_known:
            yield Omission(f"Node label {key}={value}", f"it describes {old.name}'s machine")
