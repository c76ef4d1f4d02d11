"""Asks a host's own kubeadm what it would build, and what it would object to."""

import base64
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import yaml

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.nodes import KubeadmConfig
from kubectl_etcd.core.settings.model import Tree
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.report import Report
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node.settings import pods_in
from kubectl_etcd.support.process import last_lines

# As the kernel shortens their names.
_ENDED_BY_A_RESET = ("kubelet", "etcd", "kube-apiserver", "kube-controller", "kube-scheduler")


@dataclass(frozen=True)
class Identity:
    """What kubeadm has to know of a node."""

    name: str
    address: str
    api_port: int
    cri_socket: str


@dataclass(frozen=True)
class Checks:
    # What kubeadm says, by the name of each check that fails.
    errors: Mapping[str, str]
    # The checks of those ports that a node's own programs hold.
    own_ports: frozenset[str]
    has_swap: bool
    has_cgroup_v1: bool


def manifests(host: Host, config: KubeadmConfig, node: Identity) -> dict[str, Tree]:
    etcd = "" if config.external else "yes"
    script, phases = Script("dry-run/manifests"), Script("dry-run/phases")
    output = host.run(script, 60, _configuration(config, node), etcd=etcd, phases=phases.text)
    return pods_in({str(n): base64.b64decode(line) for n, line in enumerate(output.split())})


def checks(host: Host, config: KubeadmConfig, node: Identity) -> Checks:
    output = host.run(Script("dry-run/checks"), 120, _configuration(config, node))
    said = Report(output.decode(errors="replace"))
    log = "\n".join(said["said"])
    errors = errors_in(log)
    if said["said"][-1:] == ["failed"] and not errors:
        cause = re.sub(r"(?m)^(To see the stack trace.*|failed)$", "", log)
        raise Failure(f"kubeadm cannot check {host.name}: {last_lines(cause.strip(), 1)}")
    return Checks(
        errors,
        own_ports(said["listener"]),
        bool(said["swap"]),
        said.one("cgroups") != "cgroup2fs",
    )


def errors_in(log: str) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for name, text in re.findall(r"(?m)^\s*\[ERROR ([^\]]+)\]: (.*)", log):
        found.setdefault(name, []).append(text)
    return {
        name: f"{first} (and {len(others)} more)" if others else first
        for name, (first, *others) in found.items()
    }


def own_ports(listeners: Collection[str]) -> frozenset[str]:
    """From the lines of `ss -Hltnp`."""
    holders: dict[str, set[str]] = {}
    for line in listeners:
        port = line.split()[3].rpartition(":")[2]
        holders.setdefault(port, set()).update(re.findall(r'\("([^"]*)"', line) or [""])
    return frozenset(f"Port-{p}" for p, names in holders.items() if names <= {*_ENDED_BY_A_RESET})


def _configuration(config: KubeadmConfig, node: Identity) -> bytes:
    socket = {"criSocket": node.cri_socket} if node.cri_socket else {}
    document = {
        "apiVersion": yaml.safe_load(config.text).get("apiVersion"),
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": node.address, "bindPort": node.api_port},
        "nodeRegistration": {"name": node.name, **socket},
    }
    return f"{config.text}\n---\n{json.dumps(document)}\n".encode()
