"""An Ansible inventory, as Kubespray reads it."""

from dataclasses import dataclass
from functools import cached_property

from kubectl_etcd.core.model.addresses import canonical, is_ip
from kubectl_etcd.core.model.intent import Role

ETCD_GROUP, CONTROL_PLANE_GROUP = "etcd", "kube_control_plane"


@dataclass(frozen=True)
class Login:
    """What ssh needs. What is None is left to its own configuration."""

    destination: str
    user: str | None = None
    port: int | None = None
    key_file: str | None = None
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Machine:
    name: str
    login: Login
    # It listens on `ip`, and is reached at `access_ip`.
    ip: str | None = None
    access_ip: str | None = None
    member_name: str | None = None
    zone: str | None = None
    # Why its SSH settings cannot be used.
    flaw: str = ""
    # The inventory says nothing of it but that it is in the group etcd.
    is_bare: bool = False

    @property
    def address(self) -> str | None:
        """The one that other members know it by, as far as the inventory tells."""
        destination = canonical(self.login.destination)
        return self.access_ip or self.ip or (destination if is_ip(destination) else None)

    @property
    def addresses(self) -> set[str]:
        return set(filter(None, (self.ip, self.access_ip, self.address)))


@dataclass(frozen=True)
class Inventory:
    machines: tuple[Machine, ...] = ()
    # In the inventory's order, which gives members their names.
    etcd: tuple[Machine, ...] = ()
    control_planes: tuple[Machine, ...] = ()
    bastion: Machine | None = None
    # Each group that is named as a child and defined nowhere, with its parent.
    undefined_groups: tuple[tuple[str, str], ...] = ()
    # kubeadm runs etcd, and names the members after their Nodes.
    is_stacked: bool = False

    @cached_property
    def member_names(self) -> dict[str, str]:
        """What Kubespray's next run calls each host's member."""
        return {
            machine.name: machine.name if self.is_stacked else machine.member_name or f"etcd{place}"
            for place, machine in enumerate(self.etcd, 1)
        }

    @property
    def groups(self) -> dict[Role, tuple[Machine, ...]]:
        return {Role.ETCD: self.etcd, Role.CONTROL_PLANE: self.control_planes}

    def named(self, name: str) -> Machine | None:
        return next((machine for machine in self.machines if machine.name == name), None)

    def at(self, address: str) -> Machine | None:
        return next((machine for machine in self.machines if address in machine.addresses), None)

    def find(self, name: str, address: str) -> Machine | None:
        """A member's name is only a hint, for a host whose address the inventory leaves out."""
        hinted = (m for m in self.etcd if self.member_names[m.name] == name)
        unplaced = (m for m in hinted if not m.ip and not m.access_ip)
        return self.at(address) or self.named(name) or next(unplaced, None)
