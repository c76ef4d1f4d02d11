"""What a host's own files say of its member. It needs neither the API nor etcd."""

import base64
from dataclasses import replace
from functools import partial
from posixpath import dirname

from kubectl_etcd.core.model import restore_marker
from kubectl_etcd.core.model.addresses import canonical, host_of, is_loopback
from kubectl_etcd.core.model.backups import Contents
from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.core.model.nodes import DEFAULT_DATA_DIR, DEFAULT_PKI_DIR, StaticPod
from kubectl_etcd.core.model.restore_observation import MemberHost
from kubectl_etcd.etcd import snapshot_file
from kubectl_etcd.hosts.files import read_part
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.report import Report
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node import installations, staging
from kubectl_etcd.node.examine import component_in
from kubectl_etcd.support.certificates import pins

SEARCH_SECONDS = 300


def examine(host: Host, address: str, usual_data_dir: str = DEFAULT_DATA_DIR) -> MemberHost:
    """`address` counts only if the host has no settings to tell its own."""
    who = Report(host.run(Script("examine/identity")).decode(errors="replace"))
    found, server = (
        installations.parse(who),
        installations.pod_in(base64.b64decode(who.one("api-server"))),
    )
    main = next((own for own in found if not own.is_events), None)
    addresses = tuple(a for a in map(canonical, who["address"]) if not is_loopback(a))
    if main and main.address and (main.address in addresses or main.listen_address in addresses):
        address, addresses = main.address, tuple(dict.fromkeys((*addresses, main.address)))

    def as_member(own: Installation | None) -> MemberHost:
        data_dir, pki_dir = own.data_dir if own else usual_data_dir, _pki_dir(own, server)
        variables = staging.about(own, data_dir) | {
            "pki": pki_dir,
            "etcd_ca": own.ca_file if own else "",
        }
        output = host.run(Script("examine/member"), 60, b"", **variables)
        has = Report(output.decode(errors="replace"))
        ca, etcd_ca = (base64.b64decode(has.one(name)) for name in ("ca", "etcd-ca"))
        return MemberHost(
            hostname=who.one("hostname"),
            address=address,
            machine_id=who.one("machine-id"),
            addresses=addresses,
            data_dir=data_dir,
            pki_dir=pki_dir,
            ca_pins=pins(ca or etcd_ca),
            ca=ca,
            own=own,
            api_server=server,
            runs_etcd=bool(has["runs"]),
            has_tools=bool(has["tools"]),
            data_bytes=has.number("data"),
            db_bytes=has.number("db"),
            free_bytes=has.number("free") + has.number("stale"),
            state_free_bytes=has.number("state-free"),
            marker=restore_marker.decode(has.one("marker")),
            is_dedicated=bool(etcd_ca and not ca),
            later_format=restore_marker.later_format(has.one("marker")),
            boot_id=who.one("boot-id"),
            servers=tuple(host_of(line.removeprefix("server:").strip()) for line in who["server"]),
            manifest_copies=_copies(who),
        )

    events = next((as_member(own) for own in found if own.is_events), None)
    return replace(as_member(main), events=events)


def contents_of(host: Host, member_folder: str) -> Contents | None:
    """None for a database that is missing or damaged. Nothing may be writing to it."""
    try:
        read = partial(read_part, host, f"{member_folder}/snap/db")
        return snapshot_file.contents(snapshot_file.open_database(read))
    except snapshot_file.Damaged:
        return None


def _copies(who: Report) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for data, _, path in (line.partition(" ") for line in who["other"]):
        if component := component_in(base64.b64decode(data)):
            found[component] = (*found.get(component, ()), path)
    return found


def key_prefixes(host: Host, data_dir: str, ending: str) -> set[str]:
    """What may come before this text in a key. The byte before a key can pass for part of it."""
    output = host.run(Script("examine/keys"), SEARCH_SECONDS, data_dir=data_dir, ending=ending)
    lines = output.decode().splitlines()
    starts = (line[at:] for line in lines for at, letter in enumerate(line) if letter == "/")
    return {start.removesuffix(ending) for start in starts if start.endswith(ending)}


def _pki_dir(own: Installation | None, server: StaticPod | None) -> str:
    if server and (ca := server.flag("client-ca-file")):
        return dirname(ca)
    return (
        dirname(dirname(own.ca_file)) if own and not own.unit and own.ca_file else DEFAULT_PKI_DIR
    )
