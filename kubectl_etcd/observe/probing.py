"""Asks every member at once. Who stays silent is asked again, twice, from survivors."""

import logging
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from kubectl_etcd.connect.etcd import Reply
from kubectl_etcd.connect.routes import Answer, Route
from kubectl_etcd.core.model.addresses import client_url, host_of, is_loopback
from kubectl_etcd.core.safety.health import Listing, Probe
from kubectl_etcd.etcd.client import EtcdError, NoAnswer, SlowRoute, TlsFailure
from kubectl_etcd.observe.signs_of_life import Signs, signs_of_life
from kubectl_etcd.support.threads import spawn

SECOND_OPINIONS = 2
# How long after the first answer a member counts as late.
LATE = 0.15
# How long a route may hang before the next is tried beside it.
STAGGER = 1.0
# For connecting, on top of the member's own time to answer.
ALLOWANCE = 6.0
# The least time that a port gets to accept a connection.
LEAST_KNOCK = 0.5
log = logging.getLogger(__name__)


@dataclass
class _Attempt:
    route: Route
    future: Future[Answer]
    began: float

    @property
    def error(self) -> BaseException | None:
        return self.future.exception() if self.future.done() else None


@dataclass
class _Inquiry:
    url: str
    attempts: list[_Attempt] = field(default_factory=list)
    peer: Future[Listing | None] | None = None
    signs: Future[Signs] | None = None
    is_closed: bool = False

    @property
    def success(self) -> _Attempt | None:
        answered = [a for a in self.attempts if a.future.done() and not a.error]
        return max(answered, key=lambda a: a.future.result().listing is not None, default=None)

    @property
    def listing(self) -> Listing | None:
        if success := self.success:
            return success.future.result().listing
        return self.peer.result() if self.peer and self.peer.done() else None

    def failed(self, kind: type[Exception]) -> list[_Attempt]:
        return [attempt for attempt in self.attempts if isinstance(attempt.error, kind)]


class Round:
    """One pass over all members. `routes` come in the order of preference."""

    def __init__(self, routes: Sequence[Route], patience: float) -> None:
        self._routes = routes
        self._patience = patience
        self._inquiries: dict[str, _Inquiry] = {}
        self._began = time.monotonic()
        self._first_answer: float | None = None

    def run(self, seeds: Iterable[str]) -> list[Reply]:
        self._add(seeds)
        while unsettled := [i for i in self._inquiries.values() if not i.is_closed]:
            futures = [a.future for i in unsettled for a in i.attempts if not a.future.done()]
            wait(futures or [Future()], 0.02, FIRST_COMPLETED)
            for inquiry in unsettled:
                inquiry.is_closed = self._advance(inquiry)
            self._add(self._listed())
        return [self._reply(inquiry) for inquiry in self._inquiries.values()]

    def _listed(self) -> list[str]:
        listings = filter(None, (inquiry.listing for inquiry in self._inquiries.values()))
        urls = (client_url(url) for x in listings for m in x.members for url in m.client_urls)
        return [url for url in urls if not is_loopback(host_of(url)) or self._seeded_loopback]

    @property
    def _seeded_loopback(self) -> bool:
        """A loopback URL in a member list means another machine's, unless etcd is on this one."""
        others = [url for url in self._inquiries if not is_loopback(host_of(url))]
        return not others and not any(route.vantage for route in self._routes)

    def _add(self, urls: Iterable[str]) -> None:
        for url in urls:
            if url not in self._inquiries:
                self._inquiries[url] = inquiry = _Inquiry(url)
                self._launch(inquiry, self._ranked(url)[0], self._first_patience)

    @property
    def _first_patience(self) -> float:
        return self._second_patience if self._first_answer else max(2, self._patience)

    @property
    def _second_patience(self) -> float:
        """A slow link shows in the time that the first answer took."""
        return max(self._patience, 1.5 * ((self._first_answer or self._began) - self._began))

    def _ranked(self, url: str) -> list[Route]:
        ways = [route.way for route in self._routes]
        return sorted(self._routes, key=lambda r: (ways.index(r.way), r.vantage != host_of(url)))

    def _launch(self, inquiry: _Inquiry, route: Route, seconds: float) -> None:
        future = spawn(lambda: route.ask(inquiry.url, seconds))
        inquiry.attempts.append(_Attempt(route, future, time.monotonic()))

    def _advance(self, inquiry: _Inquiry) -> bool:
        """Whether the inquiry is settled."""
        now, first = time.monotonic(), inquiry.attempts[0]
        if inquiry.success:
            self._first_answer = self._first_answer or now
            return True
        if isinstance(first.error, TlsFailure) and not first.route.vantage:
            return True  # the operator's own credentials: another route would hide the cause
        if now > inquiry.attempts[-1].began + self._first_patience + ALLOWANCE:
            return self._has_signs(inquiry)
        since = max(self._first_answer, first.began) + LATE if self._first_answer else None
        if not first.future.done() and now < (since or first.began + STAGGER):
            return False
        if not inquiry.peer:
            inquiry.peer = spawn(lambda: first.route.peer_listing(inquiry.url, self._patience))
        if survivors := self._survivors(inquiry):
            is_silent = self._ask_survivors(inquiry, survivors)
        else:
            is_silent = self._try_other_ways(inquiry, now) and inquiry.peer.done()
        # Not sooner, so that a healthy member that is a little late costs nothing more.
        is_overdue = since and now > since + self._second_patience / 2
        return bool(is_silent or is_overdue) and self._has_signs(inquiry) and is_silent

    def _has_signs(self, inquiry: _Inquiry) -> bool:
        """Starts the search for signs of life, and says whether it has ended."""
        if not inquiry.signs:
            answered = ((i.success, i.url) for i in self._inquiries.values())
            peers = [(success.route, url) for success, url in answered if success]
            seconds = min(max(LEAST_KNOCK, self._second_patience / 2), ALLOWANCE)
            inquiry.signs = spawn(lambda: signs_of_life(inquiry.url, self._routes, peers, seconds))
        return inquiry.signs.done()

    def _survivors(self, inquiry: _Inquiry) -> list[Route]:
        """Routes that start on another host, one whose own member has answered."""
        alive = {host_of(i.url) for i in self._inquiries.values() if i.success or i.listing}
        broken = [
            a.route for a in inquiry.attempts if a.error and not isinstance(a.error, NoAnswer)
        ]
        others = alive - {host_of(inquiry.url)}
        return [r for r in self._ranked(inquiry.url) if r.vantage in others and r not in broken]

    def _ask_survivors(self, inquiry: _Inquiry, survivors: list[Route]) -> bool:
        asked = [attempt for attempt in inquiry.attempts if attempt.route in survivors]
        for _ in range(SECOND_OPINIONS - len(asked)):
            used = [attempt.route for attempt in inquiry.attempts]
            # Within the best way that works; a second way would cost a connection for nothing.
            route = min((r for r in survivors if r.way == survivors[0].way), key=used.count)
            self._launch(inquiry, route, self._second_patience)
        return sum(isinstance(a.error, NoAnswer) for a in asked) >= SECOND_OPINIONS

    def _try_other_ways(self, inquiry: _Inquiry, now: float) -> bool:
        used = [attempt.route for attempt in inquiry.attempts]
        unused = [route for route in self._ranked(inquiry.url) if route not in used]
        is_idle = all(attempt.future.done() for attempt in inquiry.attempts)
        if unused and (is_idle or now > inquiry.attempts[-1].began + STAGGER):
            self._launch(inquiry, unused[0], self._first_patience)
        # Another member may yet answer, and so become a survivor to ask from.
        others_are_late = now > self._began + STAGGER or len(self._inquiries) == 1
        return is_idle and not unused and (others_are_late or bool(self._first_answer))

    def _reply(self, inquiry: _Inquiry) -> Reply:
        for attempt in inquiry.attempts:
            if attempt.error and not isinstance(attempt.error, EtcdError):
                raise attempt.error
            outcome = attempt.error or ("answered" if attempt.future.done() else "abandoned")
            log.info("%s by %s: %s", inquiry.url, attempt.route, outcome)
        if success := inquiry.success:
            answer = success.future.result()
            return Reply(Probe(inquiry.url, answer.status, answer.listing), success.route)
        tls = next(iter(inquiry.failed(TlsFailure)), None)
        obstacles = [a for a in inquiry.attempts if a.error and a not in inquiry.failed(NoAnswer)]
        signs = inquiry.signs.result() if inquiry.signs and inquiry.signs.done() else Signs()
        probe = Probe(
            inquiry.url,
            listing=inquiry.listing,
            silent_from=tuple(attempt.route.vantage for attempt in inquiry.failed(NoAnswer)),
            tls_failure=self._explain_tls(inquiry, tls) if tls else "",
            obstacle=str(obstacles[0].error).rstrip(".") if obstacles else "",
            accepts=signs.accepts,
            heard=signs.heard,
        )
        return Reply(probe, None, bool(inquiry.failed(SlowRoute)))

    def _explain_tls(self, inquiry: _Inquiry, attempt: _Attempt) -> str:
        for route in (attempt.route, self._ranked(inquiry.url)[0]):
            if certificate := route.certificate(inquiry.url, 2):
                return f"{attempt.error}. It presents {certificate}"
        return str(attempt.error)
