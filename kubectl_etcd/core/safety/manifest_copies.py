"""The kubelet runs any file in its manifests folder, and of two for one pod, either."""

import shlex
from collections.abc import Mapping

from kubectl_etcd.core.model.nodes import KUBERNETES_DIR, MANIFESTS_DIR
from kubectl_etcd.core.safety.case import Remarks
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import listed


def about_copies(
    host: str, component: str, copies: Mapping[str, tuple[str, ...]], *, has_own: bool = True
) -> Remarks:
    if not (paths := copies.get(component, ())):
        return
    spare, own = paths if has_own else paths[:-1], f"{MANIFESTS_DIR}/{component}.yaml"
    moves = [("mv", "--backup=numbered", *spare, f"{KUBERNETES_DIR}/")] if spare else []
    moves += [] if has_own else [("mv", paths[-1], own)]
    yield Objection(
        f"{host} has {listed(paths)}, which the kubelet may run in place of {component}.yaml.\n"
        f"Run this there, as root. It may restart {component}, so do one host at a time:",
        "\n".join(map(shlex.join, moves)),
    )
