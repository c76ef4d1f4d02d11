"""What a planned etcd cluster survives, from a file alone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_etcd.core import advice
from kubectl_etcd.core.findings import Finding, error, info, warning
from kubectl_etcd.core.model.inventory import Inventory
from kubectl_etcd.core.safety.quorum import Quorum, fatal_zones
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import abridged, counted, listed


@dataclass(frozen=True)
class Place:
    """Of one planned member."""

    name: str
    # A host, or an instance group.
    home: str
    zone: str | None = None


@dataclass(frozen=True)
class Layout:
    name: str
    members: tuple[Place, ...]

    @property
    def quorum(self) -> Quorum:
        return Quorum(len(self.members), len(self.members))

    @property
    def zones(self) -> list[str | None]:
        return [member.zone for member in self.members]


@dataclass(frozen=True)
class Blueprint:
    layouts: tuple[Layout, ...]
    # Those that only this kind of file can have.
    findings: tuple[Finding, ...] = ()


def dangling(message: str) -> Finding:
    return error("dangling-reference", Objection(message))


def unchecked(message: str) -> Finding:
    return info("not-checked", Objection(message))


def blueprint_findings(blueprint: Blueprint) -> list[Finding]:
    return [*blueprint.findings, *(f for layout in blueprint.layouts for f in _of_layout(layout))]


def _of_layout(layout: Layout) -> Iterator[Finding]:
    count, title = len(layout.members), f"the cluster {layout.name}"
    if not count:
        yield dangling(f"{title} has no member.")
    elif count % 2 == 0:
        message = f"{title} has {count} members, which survive no more failures than {count - 1}."
        yield warning("even-members", Objection(f"{message} Add one, or take one out."))
    for name, times in Counter(member.name for member in layout.members).items():
        if times > 1:
            homes = abridged([member.home for member in layout.members if member.name == name])
            message = f"{title} has {times} members called {name}, on {homes}. Name each its own."
            yield error("duplicate-name", Objection(message))
    for home, times in Counter(member.home for member in layout.members).items():
        if times > 1:
            message = f"{title} has {times} members on {home}, which can run only one."
            yield error("duplicate-name", Objection(message))
    if count > 1 and (fatal := fatal_zones(layout.zones)):
        message = f"in {title}, {advice.zone_arithmetic(layout.zones, fatal)}"
        yield warning("zone-loss", Objection(f"{message} Spread the members over three zones."))
    elif any(layout.zones) and None in layout.zones:
        unplaced = abridged([member.home for member in layout.members if not member.zone])
        message = f"in {title}, {unplaced} has no one zone, so the loss of a zone cannot be judged."
        yield warning("zone-unknown", Objection(message))


def blueprint_of(inventory: Inventory) -> Blueprint:
    names = inventory.member_names
    places = tuple(Place(names[host.name], host.name, host.zone) for host in inventory.etcd)
    is_unread = inventory.undefined_groups and not places
    return Blueprint(() if is_unread else (Layout("etcd", places),), tuple(_of_groups(inventory)))


def _of_groups(inventory: Inventory) -> Iterator[Finding]:
    for parent, child in inventory.undefined_groups:
        yield dangling(f"the group {parent} has the child {child}, which is defined nowhere.")
    bare = [host.name for host in inventory.etcd if host.is_bare]
    if bare and any(host.address for host in inventory.control_planes):
        yield dangling(
            f"the group etcd has {abridged(bare)}, with no address and in no other group, unlike "
            "the other hosts. See to the spelling, or give it an ansible_host."
        )
    planes = {host.name for host in inventory.control_planes}
    shared = [host.name for host in inventory.etcd if host.name in planes]
    own = [host.name for host in inventory.etcd if host.name not in planes]
    if shared and own:
        objection = Objection(
            f"the group etcd has {counted(len(own), 'host')} of its own ({abridged(own)}), and "
            f"the control plane's {abridged(shared)} too. That makes {len(inventory.etcd)} "
            "members. If that is an accident, take the control plane out of that group."
        )
        yield warning("mixed-topology", objection)
    for address, times in Counter(host.address for host in inventory.etcd).items():
        if address and times > 1:
            hosts = listed(host.name for host in inventory.etcd if host.address == address)
            yield error("ambiguous-target", Objection(f"{hosts} all have the address {address}."))
