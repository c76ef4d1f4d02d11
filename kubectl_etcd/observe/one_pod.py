"""A report's short way through pods: all members are asked from one, since each exec is dear."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Future, wait
from dataclasses import dataclass
from typing import Any

from kubectl_etcd.connect.etcd import Reply
from kubectl_etcd.connect.routes import PodRoute
from kubectl_etcd.core.safety.health import Probe, are_of_one_mind
from kubectl_etcd.observe import store
from kubectl_etcd.support.threads import spawn

# The first answer shows how long an exec takes. One far behind it waits for a silent member.
FIRST_SECONDS, REST_SECONDS = 1.0, 0.4
CALL_SECONDS = 0.6


@dataclass(frozen=True)
class Answers:
    replies: list[Reply]
    stored: store.Stored


def ask_from_one_pod(route: PodRoute, urls: Sequence[str]) -> Answers | None:
    """None unless every member is well. What is wrong shows only if each is asked by itself."""
    everyone, one = route.client(",".join(urls), CALL_SECONDS), route.client(urls[0], CALL_SECONDS)
    statuses, reads = spawn(everyone.statuses), spawn(everyone.read_through_each)
    listing, entries = spawn(one.members), spawn(lambda: one.get(store.PREFIX, prefix=True))
    calls: list[Future[Any]] = [statuses, reads, listing, entries]
    if not wait(calls, FIRST_SECONDS, FIRST_COMPLETED).done:
        return None
    done, late = wait(calls, REST_SECONDS, FIRST_EXCEPTION)
    if late or any(call.exception() for call in done):
        return None
    probes = [Probe(url, status, listing.result()) for url, status in statuses.result().items()]
    if not are_of_one_mind(probes):
        return None
    return Answers([Reply(probe, route) for probe in probes], store.parse(entries.result()))
