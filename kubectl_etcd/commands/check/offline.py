"""`check --offline` reads an inventory or a kops spec."""

from pathlib import Path

from kubectl_etcd.commands.check import kops, layouts
from kubectl_etcd.commands.check.layouts import Blueprint
from kubectl_etcd.inventory.inventory import load
from kubectl_etcd.support.documents import read_yaml


def blueprints(inventory: Path | None, kops_spec: Path | None) -> list[Blueprint]:
    found = [layouts.blueprint_of(load(inventory))] if inventory else []
    return found + ([kops.blueprint_of(read_yaml(kops_spec), str(kops_spec))] if kops_spec else [])
