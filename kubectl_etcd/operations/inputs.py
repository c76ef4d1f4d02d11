"""The files that describe a cluster's hosts: an inventory, and a kops spec."""

from pathlib import Path

from kubectl_etcd.core import kops, layouts
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.inventory import Inventory
from kubectl_etcd.core.layouts import Blueprint
from kubectl_etcd.kubespray.inventory import load
from kubectl_etcd.operations.options import Access
from kubectl_etcd.support.documents import read_yaml


def inventory_of(access: Access) -> Inventory:
    inventory = load(access.inventory) if access.inventory else Inventory()
    if inventory.undefined_groups and not inventory.machines:
        parent, child = inventory.undefined_groups[0]
        raise BadInput(
            f"In {access.inventory}, the group {parent} has the undefined child {child}."
        )
    return inventory


def blueprints(inventory: Path | None, kops_spec: Path | None) -> list[Blueprint]:
    found = [layouts.blueprint_of(load(inventory))] if inventory else []
    return found + ([kops.blueprint_of(read_yaml(kops_spec), str(kops_spec))] if kops_spec else [])
