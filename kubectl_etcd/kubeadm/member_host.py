"""What a host's own files say of its member. It needs neither the API nor etcd."""

import base64
from functools import partial
from posixpath import dirname

import yaml

from kubectl_etcd.core.addresses import canonical, host_of, is_loopback
from kubectl_etcd.core.backups import Contents
from kubectl_etcd.core.nodes import (
    API_SERVER,
    ASIDE_FOLDER,
    DEFAULT_DATA_DIR,
    DEFAULT_PKI_DIR,
    ETCD,
    MANIFESTS_DIR,
    PARKED_DIR,
    STATE_DIR,
    StaticPod,
)
from kubectl_etcd.core.rescue import ticket
from kubectl_etcd.core.rescue.scene import MemberHost
from kubectl_etcd.etcd import snapshot_file
from kubectl_etcd.hosts.files import read_part
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.report import REPORTING, Report
from kubectl_etcd.kube.nodes import parse_pod
from kubectl_etcd.kubeadm.paths import PROCESSES
from kubectl_etcd.kubeadm.staging import HAS_TOOLS, TICKET_FILE
from kubectl_etcd.support.certificates import pins

_IDENTIFY = f"""{PROCESSES}{REPORTING}
read -r id </etc/machine-id || true; say machine-id "${{id:-}}"
read -r name </proc/sys/kernel/hostname; say hostname "$name"
addresses | each address
is_gone etcd || say runs yes
for name in {ETCD} {API_SERVER}; do
  for file in {MANIFESTS_DIR}/$name.yaml {PARKED_DIR}/$name.yaml; do
    [ ! -f "$file" ] || say $name "$(head -c 262144 "$file" | base64 -w0)"
  done
done
"""
_MEASURE = f"""{PROCESSES}{REPORTING}{HAS_TOOLS}
bytes_in() {{ [ ! -e "$1" ] || echo "$(du -sk "$1" 2>/dev/null | cut -f1) 1024"; }}
[ ! -f "$pki/ca.crt" ] || say ca "$(base64 -w0 "$pki/ca.crt")"
say data "$(bytes_in "$data_dir/member")"
say db "$(stat -c %s "$data_dir/member/snap/db" 2>/dev/null)"
say free "$(free_at "$data_dir")"; say state-free "$(free_at {STATE_DIR})"
say stale "$(bytes_in "$data_dir/{ASIDE_FOLDER}/staging")"
! has_tools || say tools yes
say ticket "$(cat "$data_dir/member/{TICKET_FILE}" 2>/dev/null)"
"""


def examine(host: Host, address: str, usual_data_dir: str = DEFAULT_DATA_DIR) -> MemberHost:
    """`address` counts only if the host has no manifest to tell its own."""
    who = Report(host.run(_IDENTIFY).decode(errors="replace"))
    etcd, server = (_pod(who.one(component)) for component in (ETCD, API_SERVER))
    data_dir = ((etcd and etcd.data_dir) or usual_data_dir).rstrip("/")
    pki_dir = _pki_dir(etcd, server)
    variables = {"data_dir": data_dir, "pki": pki_dir, "image": etcd.image if etcd else ""}
    has = Report(host.run(_MEASURE, 60, b"", **variables).decode(errors="replace"))
    addresses = tuple(a for a in map(canonical, who["address"]) if not is_loopback(a))
    flags = ("initial-advertise-peer-urls", "advertise-client-urls")
    advertised = (host_of(at) for flag in flags for at in (etcd.urls(flag) if etcd else ()))
    address = next((at for at in advertised if at in addresses), address)
    ca = base64.b64decode(has.one("ca"))
    return MemberHost(
        hostname=who.one("hostname"),
        address=address,
        machine_id=who.one("machine-id"),
        addresses=addresses,
        data_dir=data_dir,
        pki_dir=pki_dir,
        ca_pins=pins(ca),
        ca=ca,
        etcd=etcd,
        api_url=server.api_url(address) if server else None,
        runs_etcd=bool(who["runs"]),
        has_tools=bool(has["tools"]),
        data_bytes=has.number("data"),
        db_bytes=has.number("db"),
        free_bytes=has.number("free") + has.number("stale"),
        state_free_bytes=has.number("state-free"),
        ticket=ticket.decode(has.one("ticket")),
    )


def contents_of(host: Host, member_folder: str) -> Contents | None:
    """None for a database that is missing or damaged. Nothing may be writing to it."""
    try:
        read = partial(read_part, host, f"{member_folder}/snap/db")
        return snapshot_file.contents(snapshot_file.open_database(read))
    except snapshot_file.Damaged:
        return None


def _pod(encoded: str) -> StaticPod | None:
    try:
        return parse_pod(yaml.safe_load(base64.b64decode(encoded)))
    except (yaml.YAMLError, LookupError, TypeError, AttributeError):
        return None


def _pki_dir(etcd: StaticPod | None, server: StaticPod | None) -> str:
    if etcd and (ca := etcd.flag("trusted-ca-file")):
        return dirname(dirname(ca))
    return dirname((server and server.flag("client-ca-file")) or "") or DEFAULT_PKI_DIR
