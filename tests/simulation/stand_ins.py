"""Puts the simulation in the place of the adapters: a function at a time, wherever it is named."""

import contextlib
import functools
import importlib
import pkgutil
import subprocess
import time
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import kubectl_etcd
from kubectl_etcd.engine.lock import RENEW_SECONDS, Lock
from kubectl_etcd.support import threads

START = datetime(2030, 1, 2, 3, 4, tzinfo=UTC)
# The trial that is running.
now = SimpleNamespace(outside=None, cluster=None)
_REPLACEMENTS = {}


def stands_in_for(*originals):
    def register(stand_in):
        _REPLACEMENTS.update(dict.fromkeys(originals, stand_in))
        return stand_in

    return register


def gives(value, *originals):
    """For what never leaves the process, or is not simulated."""
    stands_in_for(*originals)(lambda *_, **__: value)


@stands_in_for(threads.spawn)
def _spawn(work):
    """No threads, so that a seed gives one order of calls."""
    future = Future()
    if getattr(work, "__func__", None) is Lock.keep:
        now.outside.in_background(RENEW_SECONDS, functools.partial(_one_round, work.__self__))
        return future
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
    return future


@stands_in_for(threads.each)
def _each(work, items, at_once=0):
    return [future.result() for future in [_spawn(functools.partial(work, i)) for i in items]]


def _one_round(lock):
    released, rounds = lock.released, iter([lock.released.is_set()])
    lock.released = SimpleNamespace(wait=lambda _: next(rounds, True))
    try:
        lock.keep()
    finally:
        lock.released = released
    return not released.is_set()


class _Calendar(datetime):
    @classmethod
    def now(cls, zone=None):
        return START + timedelta(seconds=now.cluster.clock.now)


def _no_process(argv, *_, **__):
    now.cluster.violations.append(f"the simulation lacks a stand-in, and would run {argv}")
    raise OSError("no process is started here")


@contextlib.contextmanager
def installed():
    """Only the plugin's own modules are changed, so that pytest keeps the real clock."""
    clock = SimpleNamespace(
        monotonic=lambda: now.cluster.clock.now,
        time=lambda: START.timestamp() + now.cluster.clock.now,
        sleep=lambda seconds: now.cluster.clock.sleep(seconds),
    )
    processes = SimpleNamespace(**vars(subprocess) | {"Popen": _no_process})
    by_id = {id(old): new for old, new in _REPLACEMENTS.items()}
    by_id |= {id(time): clock, id(datetime): _Calendar, id(subprocess): processes}
    with contextlib.ExitStack() as stack:
        for module in modules():
            for name, value in list(vars(module).items()):
                if id(value) in by_id:
                    setattr(module, name, by_id[id(value)])
                    stack.callback(setattr, module, name, value)
        yield


@functools.cache
def modules():
    found = pkgutil.walk_packages(kubectl_etcd.__path__, "kubectl_etcd.")
    return [importlib.import_module(one.name) for one in found if ".cli" not in one.name]
