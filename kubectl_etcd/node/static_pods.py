"""Stopping and restarting a node's controllers and API server. Its etcd is never touched."""

from collections.abc import Iterable, Sequence

from kubectl_etcd.core.model.hosts import Addon, HostFacts
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    CONTROLLERS,
    KUBELET_CONF,
    MANIFESTS_DIR,
    PARKED_DIR,
)
from kubectl_etcd.hosts import safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node import kubeconfigs

# The last line finds copies, such as kube-apiserver.yaml.bak, which the kubelet would run instead.
STOP_BY_HAND = (
    f"mkdir -p {PARKED_DIR}\n"
    f"mv {MANIFESTS_DIR}/kube-{{controller-manager,scheduler,apiserver}}.yaml {PARKED_DIR}/\n"
    f"grep -lsE '^  name: kube-(controller-manager|scheduler|apiserver)$' {MANIFESTS_DIR}/* | "
    f"xargs -rd '\\n' mv -t {PARKED_DIR}"
)


def _manifests(facts: HostFacts, components: Iterable[str]) -> str:
    """A pod runs for as long as any file in the folder defines it."""
    copies = facts.manifest_copies
    own = ((f"{MANIFESTS_DIR}/{name}.yaml", *copies.get(name, ())) for name in components)
    return "\n".join(path for paths in own for path in paths)


def stop_controllers(host: Host, facts: HostFacts) -> None:
    host.run(Script("static-pods/stop-controllers"), 120, manifests=_manifests(facts, CONTROLLERS))


def stop_api_server(host: Host, facts: HostFacts, port: int) -> None:
    manifests = _manifests(facts, [API_SERVER])
    host.run(Script("static-pods/stop-api-server"), 120, port=f"{port:04X}", manifests=manifests)


def stop_kube_vip(host: Host, addons: Sequence[Addon]) -> None:
    """It gives up its lease as it stops, and another node takes the address."""
    manifests = "\n".join(f"{MANIFESTS_DIR}/{addon.file}" for addon in addons)
    floating = {addon.floating_address or "" for addon in addons}
    host.run(
        Script("static-pods/stop-kube-vip"),
        45 + 45 * len(floating),
        manifests=manifests,
        floating=" ".join(floating),
    )


def lend_kubelet_a_server(host: Host, own: str, other: str) -> None:
    """Starts a job. A kubelet whose only API server has stopped runs no pod and allows no exec."""
    host.run(Script("static-pods/note-kubelet-server"), server=own)
    kubeconfigs.start_repointing(host, [KUBELET_CONF], other)


def arm_restart(host: Host, seconds: int) -> None:
    safety_net.arm(host, seconds, Script("static-pods/unpark"))


def restart(host: Host) -> None:
    host.run(Script("static-pods/restart"))
