"""How etcd is installed on a host: as a static pod, or under systemd in Kubespray's way."""

import base64
from dataclasses import replace

import yaml

from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.installation import EVENTS_UNIT, MAIN_UNIT, Installation, from_environment
from kubectl_etcd.core.nodes import DEFAULT_DATA_DIR, MANIFESTS_DIR, PARKED_DIR, StaticPod
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.report import REPORTING, Report
from kubectl_etcd.kube.nodes import parse_pod
from kubectl_etcd.support.certificates import pins

MANIFEST = f"{MANIFESTS_DIR}/etcd.yaml"
# A restore sets settings aside for a moment, and they count all the same.
FIND = f"""
encoded() {{ head -c 262144 "$1" | base64 -w0; }}
for file in {MANIFEST} {PARKED_DIR}/etcd.yaml; do
  [ ! -f "$file" ] || say manifest "$(encoded "$file")"
done
for unit in {MAIN_UNIT} {EVENTS_UNIT}; do
  for file in /etc/$unit.env /etc/$unit.env.parked; do
    [ -f "$file" ] || continue
    program=$(systemctl show $unit -p ExecStart | sed -n 's/.*path=\\([^ ]*\\).*/\\1/p')
    [ "$(head -c 4 "$program" 2>/dev/null | tail -c 3)" = ELF ] || program=
    say environment "$unit:$(systemctl show $unit -p User --value):$(encoded "$file"):$program"
    break
  done
done
"""
_DESCRIBE = f"""{REPORTING}{FIND}
say architecture "$(uname -m)"
! command -v kubelet >/dev/null || say kubelet yes
"""
_INSPECT = f"""{REPORTING}
[ ! -f "$ca" ] || say ca "$(base64 -w0 "$ca")"
[ ! -s "$ca_key" ] || say ca-key yes
printf '%s\\n' "$folders" | while IFS= read -r folder; do
  [ ! -e "$folder/member" ] || say data "$folder/member"
done
"""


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
    said = Report(host.run(_DESCRIBE).decode(errors="replace"))
    found = parse(said)
    folders = {DEFAULT_DATA_DIR, f"{DEFAULT_DATA_DIR}-events", *(own.data_dir for own in found)}
    ca, ca_key = (found[0].ca_file, found[0].ca_key_file) if found else ("", "")
    output = host.run(_INSPECT, ca=ca, ca_key=ca_key, folders="\n".join(sorted(folders)))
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
