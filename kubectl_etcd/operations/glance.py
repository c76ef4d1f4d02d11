"""A report's short way through pods: all members are asked from one, since each exec is dear."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import dataclass
from typing import Any

from kubectl_etcd.core.probes import Probe, are_of_one_mind
from kubectl_etcd.operations import store
from kubectl_etcd.operations.probing import Reply
from kubectl_etcd.operations.routes import PodRoute
from kubectl_etcd.support.threads import spawn

# A silent member holds up the answers of all, so this is not waited for long.
SECONDS = 0.6


@dataclass(frozen=True)
class Glance:
    replies: list[Reply]
    stored: store.Stored


def glance(route: PodRoute, urls: Sequence[str]) -> Glance | None:
    """None unless every member is well. What is wrong shows only if each is asked by itself."""
    everyone, one = route.client(",".join(urls), SECONDS), route.client(urls[0], SECONDS)
    statuses, reads = spawn(everyone.statuses), spawn(everyone.read_through_each)
    listing, entries = spawn(one.members), spawn(lambda: one.get(store.PREFIX, prefix=True))
    calls: list[Future[Any]] = [statuses, reads, listing, entries]
    done, late = wait(calls, SECONDS, FIRST_EXCEPTION)
    if late or any(call.exception() for call in done):
        return None
    probes = [Probe(url, status, listing.result()) for url, status in statuses.result().items()]
    if not are_of_one_mind(probes):
        return None
    return Glance([Reply(probe, route) for probe in probes], store.parse(entries.result()))
