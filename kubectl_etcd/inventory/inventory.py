"""The hosts and groups that matter here, from Ansible's listing."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.addresses import canonical, is_ip
from kubectl_etcd.core.model.inventory import (
    CONTROL_PLANE_GROUP,
    ETCD_GROUP,
    Inventory,
    Login,
    Machine,
)
from kubectl_etcd.core.model.nodes import OLD_ZONE_LABEL, ZONE_LABEL
from kubectl_etcd.inventory.listing import Listing, UndefinedGroup, listing_of

Variables = dict[str, Any]
CONTROL_PLANE_GROUPS = (CONTROL_PLANE_GROUP, "kube-master", "kube_master", "kube-control-plane")
_SUBSCRIPT = r"""(?:\.([\w-]+)|\[['"]([^'"]+)['"]\])"""
_TEMPLATE = re.compile(rf"{{{{\s*(?:hostvars{_SUBSCRIPT}{_SUBSCRIPT}|(\w+))\s*}}}}")
_MOST_EXPANSIONS, _LONGEST_VALUE = 5, 10_000


def load(path: Path) -> Inventory:
    try:
        inventory = parse(listing_of(path))
    except UndefinedGroup as undefined:
        return Inventory(undefined_groups=((undefined.args[0], undefined.args[1]),))
    except (AttributeError, TypeError, ValueError):
        raise BadInput(
            f"{path} is not in the form that `ansible-inventory --list` prints."
        ) from None
    if not inventory.machines:
        raise BadInput(f"{path} has no hosts, as Ansible reads it.")
    return inventory


def parse(listing: Listing) -> Inventory:
    groups = _Groups(listing)
    variables = groups.variables()
    memberships = groups.direct_memberships()

    def machines(*names: str) -> tuple[Machine, ...]:
        hosts = dict.fromkeys(host for name in names for host in groups.hosts_in(name))
        return tuple(known[host] for host in hosts)

    known = {
        name: _machine(name, variables, is_only_in_etcd=memberships.get(name) == {ETCD_GROUP})
        for name in variables
    }
    etcd = machines(ETCD_GROUP)
    kinds = (variables[machine.name].get("etcd_deployment_type") for machine in etcd)
    return Inventory(
        machines=tuple(known.values()),
        etcd=etcd,
        control_planes=machines(*CONTROL_PLANE_GROUPS),
        bastion=known.get("bastion") or next(iter(machines("bastion")), None),
        undefined_groups=tuple(groups.undefined()),
        is_stacked="kubeadm" in kinds,
    )


class _Groups:
    def __init__(self, listing: Listing) -> None:
        self._own: dict[str, Variables] = (listing.get("_meta") or {}).get("hostvars") or {}
        self._groups: dict[str, Variables] = {
            name: {"hosts": group} if isinstance(group, list) else group or {}
            for name, group in listing.items()
            if name != "_meta"
        }

    def _list(self, group: str, part: str) -> list[str]:
        names = self._groups.get(group, {}).get(part) or []
        if not isinstance(names, list):
            raise TypeError
        return [_plain(name) for name in names]

    def _descent(self, top: str) -> dict[str, int]:
        """The group and all below it, in Ansible's order, each with its depth."""
        found, level = {top: 0}, [top]
        while level:
            children = dict.fromkeys(c for group in level for c in self._list(group, "children"))
            depth, level = found[level[0]] + 1, [child for child in children if child not in found]
            found |= dict.fromkeys(level, depth)
        return found

    def hosts_in(self, top: str) -> list[str]:
        return [host for group in self._descent(top) for host in self._list(group, "hosts")]

    def direct_memberships(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for group in self._groups:
            for host in self._list(group, "hosts"):
                found.setdefault(host, set()).add(group)
        return found

    def variables(self) -> dict[str, Variables]:
        """A host's own win over its groups', and a child's over its parent's."""
        hosts = (*self.direct_memberships(), *self._own)
        found = {host: dict(self._groups.get("all", {}).get("vars") or {}) for host in hosts}
        setters = sorted(name for name, group in self._groups.items() if group.get("vars"))
        below = {name: self._descent(name) for name in setters if name != "all"}
        for name in sorted(below, key=lambda own: sum(own in other for other in below.values())):
            for host in self.hosts_in(name):
                found[host] |= self._groups[name]["vars"]
        return {host: own | (self._own.get(host) or {}) for host, own in found.items()}

    def undefined(self) -> Iterator[tuple[str, str]]:
        # ansible-inventory leaves out empty groups, and always lists `ungrouped` under `all`.
        if "ungrouped" not in self._list("all", "children"):
            for top in (ETCD_GROUP, *CONTROL_PLANE_GROUPS):
                children = self._list(top, "children")
                yield from ((top, child) for child in children if child not in self._groups)


def _plain(value: object) -> str:
    return str(value.get("__ansible_unsafe", "{{ vault }}") if isinstance(value, dict) else value)


def _machine(name: str, everyone: dict[str, Variables], *, is_only_in_etcd: bool) -> Machine:
    own, flaws = everyone[name], []

    def expand(found: re.Match[str]) -> str:
        host, key = found[1] or found[2] or name, found[3] or found[4] or found[5]
        return _plain(({"inventory_hostname": host} | everyone.get(host, {})).get(key, found[0]))

    def value(*keys: str) -> str | None:
        key = next((key for key in keys if own.get(key) not in (None, "")), None)
        text = _plain(own[key]) if key else ""
        for _ in range(_MOST_EXPANSIONS if "{" in text else 0):
            text = _TEMPLATE.sub(expand, text[:_LONGEST_VALUE])
        if "{{" not in text and "{%" not in text:
            return text or None
        if str(key).startswith("ansible_"):
            flaws.append(f"{key} is a template that only Ansible can fill in")
        return None

    def address(*keys: str) -> str | None:
        found = canonical(value(*keys) or "")
        return found if is_ip(found) else None

    port, arguments = value("ansible_port", "ansible_ssh_port"), []
    try:
        for key in ("ansible_ssh_common_args", "ansible_ssh_extra_args"):
            arguments += shlex.split(value(key) or "")
        number = int(port) if port else None
    except ValueError as error:
        number = None
        flaws.append(f"its port or its SSH arguments are malformed ({error})")
    destination = value("ansible_host", "ansible_ssh_host")
    login = Login(
        destination or name,
        value("ansible_user", "ansible_ssh_user"),
        number,
        value("ansible_ssh_private_key_file", "ansible_private_key_file"),
        tuple(arguments),
    )
    ip, access_ip = address("ip", "ip6"), address("access_ip", "access_ip6")
    labels = own.get("node_labels") if isinstance(own.get("node_labels"), dict) else {}
    label = (labels or {}).get(ZONE_LABEL) or (labels or {}).get(OLD_ZONE_LABEL)
    zone = _plain(label) if label else value("zone", "availability_zone")
    is_bare = is_only_in_etcd and not (destination or ip or access_ip or is_ip(name) or "." in name)
    member_name = value("etcd_member_name")
    return Machine(name, login, ip, access_ip, member_name, zone, "; ".join(flaws), is_bare)
