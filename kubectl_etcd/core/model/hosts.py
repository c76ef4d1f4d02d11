"""What is known of a machine, and whether it is the one that was meant."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from kubectl_etcd.core.model.installation import Installation

_OF_A_MEMBER = re.compile(r"/(etcd\.yaml|member|parked|etcd/\w+\.crt)$")


@dataclass(frozen=True)
class Addon:
    """A static pod that kubeadm did not write."""

    file: str
    text: str
    host_paths: tuple[str, ...] = ()
    interface: str | None = None
    # Set for kube-vip.
    floating_address: str | None = None
    # Its namespace and name. On a Node, that has the Node's name appended.
    pod: tuple[str, str] = ("", "")


@dataclass(frozen=True)
class HostFacts:
    machine_id: str
    hostname: str
    addresses: tuple[str, ...]
    # The address from which it reaches the other members, and the one of its default route.
    peer_facing_address: str = ""
    default_address: str = ""
    interfaces: tuple[str, ...] = ()
    is_this_machine: bool = False
    # A pod ends with the kubelet, and needs the API.
    is_through_pod: bool = False
    # Seconds that its clock is ahead of the workstation's.
    clock_offset: float = 0
    kubeadm_version: str | None = None
    has_systemd: bool = True
    ca_pins: frozenset[str] = frozenset()
    # Files and folders that only a kubeadm node or an etcd member has.
    leftovers: tuple[str, ...] = ()
    runs_etcd: bool = False
    runs_job: bool = False
    # It is about to take back a change that was never confirmed.
    has_safety_net: bool = False
    # The SHA-256 of each file that was asked about, or UNCOPYABLE.
    files: Mapping[str, str] = field(default_factory=dict)
    addons: tuple[Addon, ...] = ()
    # Other files in the manifests folder that define a component's pod, such as etcd.yaml.backup.
    manifest_copies: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The server that each kubeconfig names, by its path.
    kubeconfigs: Mapping[str, str] = field(default_factory=dict)
    cri_socket: str = ""
    # As its etcd.yaml has it. A mirror pod may be stale, and kubeadm-config may never have known.
    data_dir: str = ""
    # Where snapshots are kept, and where etcd's data is.
    free_bytes: int = 0
    data_free_bytes: int = 0
    # Folders with etcd data that a restore or a recovery has set aside.
    old_data: tuple[str, ...] = ()
    snapshots: tuple[str, ...] = ()
    # The files in which it keeps the settings of erased hosts.
    kept_settings: tuple[str, ...] = ()
    # Of `addresses`, those that reach it through NAT, each with the one that it holds.
    translated: Mapping[str, str] = field(default_factory=dict)
    # These are read only where etcd is external.
    installations: tuple[Installation, ...] = ()
    member_data: tuple[str, ...] = ()
    # These are among `ca_pins` too.
    etcd_ca_pins: frozenset[str] = frozenset()
    has_etcd_ca_key: bool = False
    has_kubelet: bool = True
    architecture: str = ""

    def installation(self, *, is_events: bool = False) -> Installation | None:
        return next((found for found in self.installations if found.is_events == is_events), None)

    def held(self, address: str) -> str:
        return self.translated.get(address, address)

    def reached_at(self, address: str, held: str) -> "HostFacts":
        """Takes note of NAT, if that is what these two addresses mean."""
        if not address or address in self.addresses or held not in self.addresses:
            return self
        translated = {**self.translated, address: held}
        return replace(self, addresses=(*self.addresses, address), translated=translated)

    @property
    def as_node(self) -> "HostFacts":
        """Without what belongs to an external member."""
        pins = self.ca_pins - self.etcd_ca_pins
        return replace(self, leftovers=self.node_leftovers, runs_etcd=False, ca_pins=pins)

    @property
    def node_leftovers(self) -> tuple[str, ...]:
        """Those that are not a member's."""
        return tuple(path for path in self.leftovers if not _OF_A_MEMBER.search(path))

    @property
    def floating_address(self) -> str | None:
        """The one that its kube-vip holds now."""
        floating = (addon.floating_address for addon in self.addons)
        return next((address for address in floating if address in self.addresses), None)


@dataclass(frozen=True)
class Link:
    """A TCP connection that a change needs, by the names of its ends."""

    source: str
    target: str
    address: str
    port: int


UNCOPYABLE = "uncopyable"


class Obstacle(Enum):
    SILENT = auto()
    # It answered, and then the host key, the login or sudo failed.
    DENIED = auto()
    NO_ACCESS = auto()
    UNTRIED = auto()


@dataclass(frozen=True)
class HostFailure:
    obstacle: Obstacle
    message: str


HostReport = HostFacts | HostFailure
NO_ACCESS = HostFailure(Obstacle.NO_ACCESS, "--host-access is none.")
UNTRIED = HostFailure(Obstacle.UNTRIED, "a dry run starts no pod.")


def doubt_about(
    facts: HostFacts, address: str, machine_id: str | None, ca_pins: frozenset[str]
) -> str | None:
    """Why this may not be the machine meant. Clones share a machine ID, so it never suffices."""
    if address not in facts.addresses:
        return f"it calls itself {facts.hostname} and does not have the address {address}"
    if machine_id and facts.machine_id != machine_id:
        return f"its machine ID is {facts.machine_id}, not {machine_id}"
    if sign := sign_of_another_cluster(facts, ca_pins):
        return sign
    if not machine_id and not facts.ca_pins:
        return "it does not have this cluster's CA"
    return None


def sign_of_another_cluster(facts: HostFacts, ca_pins: frozenset[str]) -> str | None:
    if is_foreign(facts, ca_pins):
        return "it has another cluster's CA"
    if facts.runs_etcd and not facts.ca_pins:
        return "it runs an etcd that is not this cluster's"
    return None


def is_foreign(facts: HostFacts, ca_pins: frozenset[str]) -> bool:
    return bool(facts.ca_pins) and not facts.ca_pins & ca_pins
