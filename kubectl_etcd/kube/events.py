"""Kubernetes Events, by which others can see who changed what."""

import contextlib
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import uuid4

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.kube.api import Api
from kubectl_etcd.support.threads import each

LONGEST = 1000


def leave(api: Api, nodes: Sequence[str], reason: str, message: str, *, is_warning: bool) -> None:
    """On each Node, or else on kubeadm-config. A change never fails for want of one."""
    # `kubectl describe node` looks for the name in the place of the UID.
    subjects = [{"kind": "Node", "name": name, "uid": name} for name in nodes]
    own = {"kind": "ConfigMap", "name": "kubeadm-config", "namespace": "kube-system"}
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"

    def create(subject: dict[str, str]) -> None:
        event = {
            "metadata": {"name": f"kubectl-etcd.{uuid4().hex[:16]}"},
            "involvedObject": {"apiVersion": "v1", **subject},
            "type": "Warning" if is_warning else "Normal",
            "reason": reason,
            "message": message[:LONGEST],
            "source": {"component": "kubectl-etcd"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with contextlib.suppress(Failure):
            api.create(f"/api/v1/namespaces/{subject.get('namespace', 'default')}/events", event)

    each(create, subjects or [own])
