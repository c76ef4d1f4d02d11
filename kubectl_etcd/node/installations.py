"""How etcd is installed on a host: as a static pod, or under systemd in Kubespray's way."""

import base64
from dataclasses import replace

import yaml

from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.installation import Installation, from_environment
from kubectl_etcd.core.model.nodes import DEFAULT_DATA_DIR, MANIFESTS_DIR, StaticPod
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.report import Report
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.kube.nodes import parse_pod
from kubectl_etcd.support.certificates import pins

MANIFEST = f"{MANIFESTS_DIR}/etcd.yaml"


def parse(said: Report) -> list[Installation]:
    """The main cluster's comes first."""
    found = []
    for line in said["environment"]:
        unit, user, data, program = line.split(":", 3)
        text = base64.b64decode(data).decode(errors="replace")
        found.append(from_environment(f"/etc/{unit}.env", text, unit, program, user))
    manifest = base64.b64decode(said.one("manifest"))
    if pod := pod_in(manifest):
        found.insert(0, Installation(MANIFEST, pod, manifest.decode(errors="replace")))
    return found


def pod_in(manifest: bytes) -> StaticPod | None:
    try:
        return parse_pod(yaml.safe_load(manifest))
    except (yaml.YAMLError, LookupError, TypeError, AttributeError):
        return None


def added_to(facts: HostFacts, host: Host) -> HostFacts:
    said = Report(host.run(Script("examine/installations")).decode(errors="replace"))
    found = parse(said)
    folders = {DEFAULT_DATA_DIR, f"{DEFAULT_DATA_DIR}-events", *(own.data_dir for own in found)}
    ca, ca_key = (found[0].ca_file, found[0].ca_key_file) if found else ("", "")
    output = host.run(
        Script("examine/etcd-files"), ca=ca, ca_key=ca_key, folders="\n".join(sorted(folders))
    )
    has = Report(output.decode(errors="replace"))
    own_pins = pins(base64.b64decode(has.one("ca")))
    for own in found:
        facts = facts.reached_at(own.address, own.listen_address)
    return replace(
        facts,
        installations=tuple(found),
        member_data=tuple(has["data"]),
        ca_pins=facts.ca_pins | own_pins,
        etcd_ca_pins=own_pins - facts.ca_pins,
        has_etcd_ca_key=bool(has["ca-key"]),
        has_kubelet=bool(said["kubelet"]),
        architecture=said.one("architecture"),
    )
