"""The lists of members that API servers are given. They never find others by themselves."""

import re
from collections.abc import Collection, Iterator, Sequence

from kubectl_etcd.core.model.addresses import host_of, is_ip, is_loopback
from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Departure, Replacement, Role
from kubectl_etcd.core.model.members import Etcd
from kubectl_etcd.core.model.nodes import API_SERVER, Flags, KubeadmConfig, Node
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import command, listed

SERVERS, OVERRIDES = "etcd-servers", "etcd-servers-overrides"
_EVENTS = re.compile(r"(?:^|(?<=,))/events#([^,]*)")
CONFIG = "kubeadm-config"


def main_urls(flags: Flags) -> list[str]:
    return [url for url in ",".join(flags.get(SERVERS, ())).split(",") if url]


def events_urls(flags: Flags) -> list[str]:
    found = _EVENTS.search(",".join(flags.get(OVERRIDES, ())))
    return [url for url in found[1].split(";") if url] if found else []


def lists_in(config: KubeadmConfig | None, nodes: Sequence[Node]) -> dict[str, Flags]:
    """By the node's name; and kubeadm-config's as the flags that it gives a new node."""
    found = {node.name: node.pods[API_SERVER].flags for node in nodes if API_SERVER in node.pods}
    if not config or not config.external:
        return found
    own = {SERVERS: (",".join(config.external.endpoints),)}
    return {CONFIG: {**config.extra_flags.get(API_SERVER, {}), **own}, **found}


def wanted(
    urls: Sequence[str], etcd: Etcd, gone: Collection[str], leaving: int | None
) -> list[str]:
    """A list that names no member, past or present, leads to a balancer, and stays as it is."""
    known = {*gone, *(address for member in etcd.members for address in member.all_addresses)}
    if known.isdisjoint(map(host_of, urls)):
        return list(urls)
    staying = [member for member in etcd.voters if member.id != leaving]
    theirs = {address for member in staying for address in member.all_addresses}

    def stays(host: str) -> bool:
        return host in theirs or (host not in known and (is_loopback(host) or not is_ip(host)))

    kept = [url for url in urls if stays(host_of(url))]
    for member in (member for member in staying if member.is_healthy_voter):
        if set(member.all_addresses).isdisjoint(map(host_of, kept)):
            kept += [url for url in member.client_urls if not is_loopback(host_of(url))][:1]
    return kept or list(urls)


def changes(
    flags: Flags, etcd: Etcd, events: Etcd | None, gone: Collection[str], old: Departure | None
) -> dict[str, str]:
    """New values for the flags that need one. `old` is about to leave."""
    found, main, side = {}, main_urls(flags), events_urls(flags)
    if (urls := wanted(main, etcd, gone, old.member_id if old else None)) != main:
        found[SERVERS] = ",".join(urls)
    if (
        events
        and (urls := wanted(side, events, gone, old.events_member_id if old else None)) != side
    ):
        found[OVERRIDES] = _EVENTS.sub(f"/events#{';'.join(urls)}", ",".join(flags[OVERRIDES]))
    return found


def pending(
    cluster: Cluster, departures: Sequence[Departure], old: Departure | None
) -> dict[str, dict[str, str]]:
    """By the name of each place to change. A node that is dead, or leaves now, is passed over."""
    nodes = [s.node for s in cluster.cp_nodes if s.node and s.serves_api]
    lists = lists_in(cluster.config, [n for n in nodes if not old or n.uid != old.node_uid])
    gone = {departure.address for departure in departures if departure.keeps is not Role.ETCD}
    found = {
        n: changes(flags, cluster.etcd, cluster.events, gone, old) for n, flags in lists.items()
    }
    return {name: values for name, values in found.items() if values}


def is_listed(cluster: Cluster, address: str) -> bool:
    lists = lists_in(cluster.config, cluster.nodes).values()
    return any(address in map(host_of, (*main_urls(flags), *events_urls(flags))) for flags in lists)


def names_members(cluster: Cluster) -> bool:
    """False if the API servers reach etcd through a balancer."""
    return any(
        is_listed(cluster, at) for member in cluster.etcd.members for at in member.all_addresses
    )


def about_stale_lists(cluster: Cluster) -> Iterator[Objection]:
    extra: dict[str, list[str]] = {}
    absent: dict[str, list[str]] = {}
    for name, flags in lists_in(cluster.config, cluster.nodes).items():
        for urls, etcd in ((main_urls(flags), cluster.etcd), (events_urls(flags), cluster.events)):
            has, needs = (
                set(map(host_of, urls)),
                set(map(host_of, wanted(urls, etcd, (), None) if etcd else urls)),
            )
            for found, addresses in ((extra, has - needs), (absent, needs - has)):
                for address in sorted(addresses):
                    found[address] = list(dict.fromkeys((*found.get(address, ()), name)))
    for address, names in extra.items():
        message = f"the list of etcd servers in {listed(names)} has {address}, where no voter is:"
        yield Objection(message, command("remove", address, "--role", "etcd"))
    for address, names in absent.items():
        message = f"the list of etcd servers in {listed(names)} lacks the member at {address}:"
        yield Objection(message, command("add", address, "--role", "etcd"))


def about_to_leave(cluster: Cluster, replacement: Replacement) -> Departure | None:
    """Whom a repointing leaves out of the lists."""
    return replacement.old if replacement.old and cluster.is_alive(replacement.old) else None
