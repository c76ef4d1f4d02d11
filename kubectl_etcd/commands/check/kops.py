"""The etcd clusters in a kops spec."""

from collections.abc import Iterator, Sequence
from typing import Any

from kubectl_etcd.commands.check.layouts import Blueprint, Layout, Place, dangling, unchecked
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.findings import Finding

Document = dict[str, Any]


def blueprint_of(documents: Sequence[object], file: str) -> Blueprint:
    try:
        objects = list(_flattened(documents))
        clusters = [found for found in objects if found.get("kind") == "Cluster"]
        if not any("etcdClusters" in (cluster.get("spec") or {}) for cluster in clusters):
            raise BadInput(f"{file} has no kops Cluster with etcdClusters. Use `kops get -o yaml`.")
        groups = [found for found in objects if found.get("kind") == "InstanceGroup"]
        parts = [_of_cluster(cluster, groups, is_alone=len(clusters) == 1) for cluster in clusters]
    except (AttributeError, KeyError, TypeError) as error:
        cause = (
            f"{error} is missing" if isinstance(error, KeyError) else "a field has the wrong type"
        )
        raise BadInput(f"{file} is no sound kops spec: {cause}.") from None
    return Blueprint(
        tuple(layout for part in parts for layout in part.layouts),
        tuple(dict.fromkeys(finding for part in parts for finding in part.findings)),
    )


def _flattened(documents: Sequence[object]) -> Iterator[Document]:
    for document in documents:
        if isinstance(document, list):
            yield from _flattened(document)
        elif isinstance(document, dict):
            yield from _flattened(document["items"]) if "items" in document else [document]


def _of_cluster(cluster: Document, all_groups: list[Document], *, is_alone: bool) -> Blueprint:
    spec, title = cluster["spec"], (cluster.get("metadata") or {}).get("name", "")
    subnets = spec.get("subnets") or (spec.get("networking") or {}).get("subnets") or ()
    zones = {str(subnet["name"]): subnet.get("zone") for subnet in subnets}
    groups = {
        str(group["metadata"]["name"]): group.get("spec") or {}
        for group in all_groups
        if is_alone or (group["metadata"].get("labels") or {}).get("kops.k8s.io/cluster") == title
    }
    findings: list[Finding] = []
    if not groups:
        findings.append(unchecked("the file has no InstanceGroup, so zones are not known."))

    def place(member: Document) -> Place:
        name, home = str(member["name"]), str(member.get("instanceGroup") or "")
        group = groups.get(home)
        if not home:
            findings.append(dangling(f"the member {name} names no instance group."))
        elif groups and group is None:
            message = f"the member {name} is in the instance group {home}, which does not exist."
            findings.append(dangling(message))
        named = [str(subnet) for subnet in (group or {}).get("subnets") or ()]
        for subnet in (subnet for subnet in named if subnet not in zones):
            message = f"the instance group {home} is in the subnet {subnet}, which does not exist."
            findings.append(dangling(message))
        own = set((group or {}).get("zones") or map(zones.get, named))
        zone = own.pop() if len(own) == 1 else None
        return Place(name, home or name, zone and str(zone))

    layouts = (
        Layout(
            str(etcd["name"]) if is_alone else f"{title}/{etcd['name']}",
            tuple(map(place, etcd.get("etcdMembers") or ())),
        )
        for etcd in spec.get("etcdClusters") or ()
    )
    return Blueprint(tuple(layouts), tuple(findings))
