"""Reads, in one round trip and without changing anything, all that guards ask of a host."""

import base64
import time
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from posixpath import basename, dirname

import yaml

from kubectl_etcd.core.model.addresses import canonical, is_loopback
from kubectl_etcd.core.model.hosts import Addon, HostFacts
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    COMPONENTS,
    DEFAULT_DATA_DIR,
    DEFAULT_PKI_DIR,
    ETCD,
    KUBERNETES_DIR,
    MANIFESTS_DIR,
    PARKED_DIR,
    KubeadmConfig,
)
from kubectl_etcd.core.settings.pods import as_static_pod, tree_of
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.report import Report
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node.settings import pods_in
from kubectl_etcd.support.certificates import pins


def examine(
    host: Host,
    config: KubeadmConfig,
    paths: Collection[str],
    peer: str,
    *,
    ask_version: bool,
    data_dirs: Collection[str] = (),
) -> HostFacts:
    """`paths` are files or folders to hash, and `peer` is the address of another member."""
    traces = [
        *(f"{MANIFESTS_DIR}/{component}.yaml" for component in COMPONENTS),
        *(f"{KUBERNETES_DIR}/{name}.conf" for name in ("kubelet", "bootstrap-kubelet", "admin")),
        *(f"{config.pki_dir}/{name}.crt" for name in ("apiserver", "etcd/server", "etcd/peer")),
        *(f"{at}/member" for at in dict.fromkeys((config.data_dir, DEFAULT_DATA_DIR, *data_dirs))),
        *(PARKED_DIR, f"{PARKED_DIR}/{API_SERVER}.yaml"),
    ]
    output = host.run(
        Script("examine/host"),
        authorities="\n".join({f"{folder}/ca.crt" for folder in (config.pki_dir, DEFAULT_PKI_DIR)}),
        peer=peer,
        data_dir=config.data_dir,
        traces="\n".join(traces),
        paths="\n".join(paths),
        ask_version="yes" if ask_version else "",
    )
    facts = parse_facts(output.decode(errors="replace"), time.time())
    if facts.data_dir not in ("", config.data_dir):
        moved = replace(config, data_dir=facts.data_dir)
        others = (config.data_dir, *data_dirs)
        return examine(host, moved, paths, peer, ask_version=ask_version, data_dirs=others)
    return replace(facts, is_this_machine=host.is_this_machine, is_through_pod=host.is_through_pod)


def parse_facts(output: str, now: float) -> HostFacts:
    said = Report(output)
    one = said.one
    files = {path: digest for digest, _, path in (line.partition("  ") for line in said["file"])}
    others = {
        path: base64.b64decode(data) for data, _, path in (a.partition(" ") for a in said["addon"])
    }
    copies: dict[str, tuple[str, ...]] = {}
    for path, data in others.items():
        if dirname(path) == MANIFESTS_DIR and (component := component_in(data)):
            copies[component] = (*copies.get(component, ()), path)
    servers = (line.partition(":server:") for line in said["kubeconfig"])
    job, net, *_ = [*said["unit"], "", ""]
    return HostFacts(
        machine_id=one("machine-id"),
        hostname=one("hostname"),
        addresses=tuple(a for a in map(canonical, said["address"]) if not is_loopback(a)),
        peer_facing_address=canonical(one("peer-facing")),
        default_address=canonical(one("default")),
        interfaces=tuple(said["interface"]),
        clock_offset=float(one("clock") or now) - now,
        kubeadm_version=one("kubeadm") or None,
        has_systemd=bool(said["systemd"]),
        ca_pins=frozenset().union(*(pins(base64.b64decode(ca)) for ca in said["ca"])),
        leftovers=tuple(said["leftover"]),
        runs_etcd=bool(said["etcd"]),
        runs_job=job == "active",
        has_safety_net=net == "active",
        files=files,
        addons=tuple(
            filter(None, (parse_addon(basename(path), data) for path, data in others.items()))
        ),
        manifest_copies=copies,
        kubeconfigs={f"{KUBERNETES_DIR}/{name}": server.strip() for name, _, server in servers},
        cri_socket=one("cri-socket"),
        data_dir=_data_dir_in(one("etcd-manifest")),
        free_bytes=said.number("free"),
        data_free_bytes=said.number("data-free"),
        old_data=tuple(said["old"]),
        snapshots=tuple(said["snapshot"]),
        kept_settings=tuple(said["settings"]),
    )


@cache
def _data_dir_in(encoded_manifest: str) -> str:
    pod = pods_in({"": base64.b64decode(encoded_manifest)}).get(ETCD)
    return (as_static_pod(tree_of(pod, ETCD)).data_dir or "").rstrip("/") if pod else ""


def component_in(manifest: bytes) -> str | None:
    try:
        name = yaml.safe_load(manifest)["metadata"]["name"]
    except (yaml.YAMLError, LookupError, TypeError):
        return None
    return str(name) if name in COMPONENTS else None


def parse_addon(file: str, data: bytes) -> Addon | None:
    """None for a stray copy of one of kubeadm's own manifests, such as etcd.yaml.bak."""
    try:
        text = data.decode()
        pod = yaml.safe_load(text)
        if pod["metadata"]["name"] in COMPONENTS:
            return None
        pod_name = (pod["metadata"].get("namespace") or "default", pod["metadata"]["name"])
        volumes = pod["spec"].get("volumes") or ()
        paths = tuple(volume["hostPath"]["path"] for volume in volumes if "hostPath" in volume)
        settings = {
            entry["name"]: entry.get("value")
            for container in pod["spec"]["containers"]
            for entry in container.get("env") or ()
        }
    except (ValueError, yaml.YAMLError, KeyError, TypeError, AttributeError):
        return Addon(file, "")
    floating = settings.get("address") or settings.get("vip_address")
    is_kube_vip = floating and any(str(name).startswith("vip_") for name in settings)
    address = canonical(str(floating)) if is_kube_vip else None
    return Addon(file, text, paths, settings.get("vip_interface"), address, pod_name)
