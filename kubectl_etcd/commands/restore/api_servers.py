"""API servers after a restore, handled through SSH and with no kubeconfig."""

import http.client
import re
import ssl
from collections.abc import Sequence
from functools import partial

from kubectl_etcd.commands.restore.observer import RestoreObserver
from kubectl_etcd.commands.restore.plan import RestoreCase
from kubectl_etcd.connect.etcd import EtcdConnection
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.external import servers
from kubectl_etcd.core.model.addresses import host_of, split
from kubectl_etcd.core.model.members import Etcd, Health, Member
from kubectl_etcd.core.model.nodes import API_SERVER, Flags
from kubectl_etcd.core.model.restore_observation import MemberHost
from kubectl_etcd.engine.reporter import Reporter
from kubectl_etcd.etcd.address import Address
from kubectl_etcd.etcd.client import Entry, EtcdClient
from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.hosts.ssh import SshHost
from kubectl_etcd.node import api_server, member_host
from kubectl_etcd.observe.endpoint import COMMON_NAME
from kubectl_etcd.support.threads import each

SECONDS = 3
_PODS = "/pods/kube-system/kube-apiserver-"


def restart_all(
    etcd: EtcdConnection, observer: RestoreObserver, case: RestoreCase, reporter: Reporter
) -> list[MemberHost]:
    """An external one may be anywhere, and must not follow old members that come back."""
    places = _places(etcd, observer, case.keepers[0])
    hosts, failures = observer.visit(places)
    for address in (address for address in places if address in failures):
        reporter.warn(
            f"{places[address]}'s API server keeps its old list: {failures[address].message}"
        )
    gone = {at for member in case.old_members for at in member.all_addresses}
    gone |= {absentee.address for absentee in case.marker.absentees}
    main, events = (
        _as_etcd(case.keepers),
        _as_etcd([h.events for h in case.keepers if h.events]),
    )

    def new_flags(flags: Flags) -> dict[str, str]:
        return servers.changes(flags, main, events if events.members else None, gone, None)

    def restart(host: MemberHost) -> None:
        api_server.revive(observer.host(host), host.manifest_copies.get(API_SERVER, ()), new_flags)

    observation = case.observation
    kept = {host.address for host in case.keepers}
    outside = {address for host in observation.outsiders for address in host.addresses}

    def is_ours(host: MemberHost) -> bool:
        urls = servers.main_urls(host.api_server.flags) if host.api_server else ()
        listed = set(map(host_of, urls))
        if not listed or host in observation.outsiders:
            return False
        # A list that leads to a balancer tells nothing, and beside a clone neither does the CA.
        is_own = host in observation.own_hosts and (host.may_run_a_member or not outside)
        return bool(listed & kept or (not listed & outside and (is_own or listed & gone)))

    planes = list(filter(is_ours, hosts))
    each(restart, planes)
    return planes


def _places(etcd: EtcdConnection, observer: RestoreObserver, keeper: MemberHost) -> dict[str, str]:
    """Names by address, from their mirror pods. Only the data can tell their --etcd-prefix."""
    places = {}
    for prefix in member_host.key_prefixes(observer.host(keeper), keeper.data_dir, _PODS):
        for pod in etcd.any(partial(_entries, prefix + _PODS)):
            if found := re.search(rb"--advertise-address=([0-9a-fA-F.:]+)(?=[\x1a\"])", pod.value):
                places[found[1].decode()] = pod.key.removeprefix(prefix + _PODS)
    return places


def _entries(prefix: str, client: EtcdClient) -> Sequence[Entry]:
    return client.get(prefix, prefix=True)


def _as_etcd(hosts: Sequence[MemberHost]) -> Etcd:
    members = (
        Member(number, "", host.peer_urls, (host.client_url or "",), health=Health.HEALTHY)
        for number, host in enumerate(hosts, 1)
    )
    return Etcd(0, tuple(members))


def is_ready(connector: Connector, member: MemberHost) -> bool:
    host, port = split(member.api_url or "")
    connection = http.client.HTTPConnection(host, port)
    try:
        way = connector.of_node(member.name, member.address)
        address = Address(host, port, way.tunnel(host, port) if isinstance(way, SshHost) else None)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=member.ca.decode(errors="ignore"))
        with address.connect(SECONDS) as plain:
            connection.sock = context.wrap_socket(plain, server_hostname=COMMON_NAME)
        connection.request("GET", "/readyz")
        # With anonymous requests turned off, it can only be seen to answer.
        return connection.getresponse().status in (200, 401)
    except (OSError, http.client.HTTPException, Failure):
        return False
    finally:
        connection.close()
