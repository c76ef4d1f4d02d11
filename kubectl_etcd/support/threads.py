"""Work in the background. A call that hangs is abandoned, and never holds up the exit."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class RetryAfter(Exception):
    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


def spawn(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def each(work: Callable[[T], R], items: Iterable[T], at_once: int = 32) -> list[R]:
    slots = threading.Semaphore(at_once)
    futures = []
    for item in items:
        slots.acquire()
        futures.append(spawn(partial(work, item)))
        futures[-1].add_done_callback(lambda _: slots.release())
    return [future.result() for future in futures]


def hedged(
    attempt: Callable[[], T], retry_on: type[Exception], seconds: float, stagger: float
) -> T:
    """Starts `attempt` again, at growing intervals, while the earlier ones hang or fail."""
    deadline = time.monotonic() + seconds
    running: set[Future[T]] = set()
    failure: BaseException = TimeoutError()
    while (now := time.monotonic()) < deadline:
        running.add(spawn(attempt))
        next_start = min(deadline, now + stagger)
        stagger = max(stagger, min(stagger * 1.5, 2))
        while (left := next_start - time.monotonic()) > 0:
            if not running:
                time.sleep(left)
                break
            finished, running = wait(running, left, FIRST_COMPLETED)
            for future in finished:
                if not isinstance(error := future.exception(), retry_on):
                    return future.result()
                failure = error
                if isinstance(error, RetryAfter):
                    # Time is kept for more tries, which a balancer may give to another server.
                    now = time.monotonic()
                    next_start = max(next_start, now + min(error.seconds, (deadline - now) / 2))
    raise failure


def settle(futures: Iterable[Future[T]], after_a_success: float) -> list[Future[T]]:
    """Those that finish: all of them, unless one succeeds and the rest take much longer."""
    finished: list[Future[T]] = []
    running = set(futures)
    while running and all(future.exception() for future in finished):
        done, running = wait(running, return_when=FIRST_COMPLETED)
        finished += done
    return [*finished, *wait(running, after_a_success).done]


@contextlib.contextmanager
def watchdog(seconds: float, cut: Callable[[], object]) -> Iterator[Callable[[], None]]:
    """Calls `cut`, and raises TimeoutError, unless what it yields is called this often."""
    fed, is_over, has_cut = time.monotonic(), threading.Event(), threading.Event()

    def feed() -> None:
        nonlocal fed
        fed = time.monotonic()

    def watch() -> None:
        while not is_over.wait(min(1, seconds / 4)):
            if time.monotonic() > fed + seconds:
                has_cut.set()
                cut()
                return

    spawn(watch)
    try:
        yield feed
    finally:
        is_over.set()
        if has_cut.is_set():
            raise TimeoutError
