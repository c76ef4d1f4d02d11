"""Waiting under the lock."""

import time
from collections.abc import Callable
from typing import TypeVar

from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.kube.api import ApiDown
from kubectl_etcd.operations.lock import Held
from kubectl_etcd.support.process import TimedOut

T = TypeVar("T")


def wait_for(
    what: str, attempt: Callable[[], T | None], lock: Held, seconds: float, pause: float = 0.5
) -> T:
    """Until `attempt` gives something. The API and etcd may be away for a moment meanwhile."""
    deadline, cause = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        try:
            lock.check()
            if result := attempt():
                return result
            cause = ""
        except (ApiDown, EtcdError) as error:
            cause = f" Last: {error}."
        time.sleep(pause)
    raise TimedOut(f"Waited {seconds:g} s in vain for {what}.{cause}")
